"""Parameter estimation that several families share."""
