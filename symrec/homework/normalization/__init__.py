"""Rewriting of an answer's text into the notation."""
