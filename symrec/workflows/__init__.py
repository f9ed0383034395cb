"""Whole jobs that every front end shares, such as solving a problem or fitting a table.

A workflow takes typed arguments and returns a result. It prints nothing: notices and progress go to a ``Monitor``.
"""
