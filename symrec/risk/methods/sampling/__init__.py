"""Monte Carlo and quasi-Monte Carlo integration with 99% confidence intervals."""
