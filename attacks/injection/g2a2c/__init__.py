"""The G²A2C attack."""
