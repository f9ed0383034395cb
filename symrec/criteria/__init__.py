"""Criteria other than minimum risk: minimax, Neyman-Pearson and the ROC curve."""
