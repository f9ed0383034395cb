"""The distribution of the sum of two independent errors, and of the corresponding L1 distance."""
