"""What the multivariate error methods share."""
