"""`compare`: label-blind views of the pooled rows, fused under one set of permutations."""
