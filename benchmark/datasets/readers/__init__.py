"""Readers of downloads, tables and tensor files."""
