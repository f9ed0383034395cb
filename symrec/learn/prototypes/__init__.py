"""Prototype learning and proximity measures."""
