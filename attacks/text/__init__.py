"""Attacks that edit the texts of existing nodes."""
