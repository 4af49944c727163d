"""The built-in data sets, and the conversion of files and in-memory graphs to labelled graphs."""
