"""The margin attack."""
