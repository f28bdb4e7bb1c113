"""The table engine, which sums kernels between units once, so that labellings never visit the rows."""
