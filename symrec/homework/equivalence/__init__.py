"""Tests of whether two values, formulas, regions or collections are equal."""
