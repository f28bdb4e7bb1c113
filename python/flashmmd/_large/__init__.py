"""The near-linear tests, which read the rows a batch at a time."""
