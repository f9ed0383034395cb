"""Rules from given decision functions."""
