"""Computes every kernel's MMD² under every labelling, from pooled rows, a bank and the labellings."""
