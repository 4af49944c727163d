"""Statistics and rankings of run records, as numbers. `tables` and `rendering` format them."""
