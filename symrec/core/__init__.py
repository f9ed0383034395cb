"""The lowest layer: exceptions, locking, immutable objects, derivations, progress bars and argument validation."""
