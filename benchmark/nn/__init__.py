"""Neural network layers, inference and training. Plugins may use this package."""
