"""Graph structures, arrays and splits. Plugins may use this package."""
