"""The built-in targets: their models and training recipes."""
