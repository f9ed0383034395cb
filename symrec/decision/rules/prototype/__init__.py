"""Nearest-prototype and nearest-neighbour rules."""
