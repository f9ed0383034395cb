"""Error probabilities and risks of decision rules."""
