"""Certified quadrature in ball arithmetic."""
