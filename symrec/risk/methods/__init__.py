"""The methods that compute errors and risks, one module or subpackage each."""
