"""The output of `graphtextack show`: one run as text and as a plot."""
