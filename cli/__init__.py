"""The `graphtextack` command."""
