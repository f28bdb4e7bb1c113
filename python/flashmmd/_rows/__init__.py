"""Samples of numbers, checked and pooled, whether they lie in memory, on disk or on a GPU."""
