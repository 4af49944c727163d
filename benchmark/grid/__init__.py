"""Grids of runs: their options, and the jobs that are planned from them."""
