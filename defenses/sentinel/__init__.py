"""The Sentinel defense: an edge filter, and self-training on pseudo-labels."""
