"""Class densities estimated from samples."""
