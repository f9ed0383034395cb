"""Linear decision functions learned from samples."""
