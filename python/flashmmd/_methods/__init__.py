"""The public tests and estimates, one file each."""
