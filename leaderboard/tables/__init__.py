"""Format-independent tables, built from the results of `analysis`."""
