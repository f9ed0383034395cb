"""The rule of minimum expected loss."""
