"""Limits on the text length, nesting depth and number size of a formula."""

MAX_LENGTH = 20_000_000
MAX_DEPTH = 100
"""Levels of the syntax tree: about 30 pairs of brackets that each hold a sum of products."""
MAX_DIGITS = 20_000
"""Maximum number of digits of a literal, and of any number that a formula evaluates to."""
MAX_ROOT_DIGITS = 2_500
MAX_EXPONENT = 10**6
MAX_FACTORIAL = 5_000
