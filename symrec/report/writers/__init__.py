"""The output formats of reports, one module each."""
