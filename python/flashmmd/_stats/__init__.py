"""NumPy on arrays of statistics with one column for each labelling: p-values, fusing and multiplicity."""
