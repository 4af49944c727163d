"""Lookup of components by name, and the source hash that decides whether their runs are reused."""
