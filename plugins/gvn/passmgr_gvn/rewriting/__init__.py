"""The edits that the pass `gvn` makes, one kind in each module."""
