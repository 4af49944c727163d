"""Node injection attacks."""
