"""Rankings, tables and reports computed from run records, and the publication of results."""
