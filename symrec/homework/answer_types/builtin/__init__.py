"""The built-in answer types."""
