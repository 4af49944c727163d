"""Attacks that flip edges between existing nodes."""
