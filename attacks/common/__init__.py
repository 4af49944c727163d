"""Building blocks of the built-in attacks."""
