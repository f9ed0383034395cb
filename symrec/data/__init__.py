"""Readers of in-memory arrays, data frames and labels."""
