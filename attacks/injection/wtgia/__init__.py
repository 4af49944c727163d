"""The WTGIA attack."""
