"""The back ends that run a ``Program``."""
