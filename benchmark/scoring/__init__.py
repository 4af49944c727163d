"""One run, from the split to the scores."""
