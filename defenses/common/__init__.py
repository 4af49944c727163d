"""Code that several built-in defenses share."""
