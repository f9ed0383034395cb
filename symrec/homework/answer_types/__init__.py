"""Parsing and comparison of each type of answer."""
