"""Assignments, variants, sheets, rosters and grading."""
