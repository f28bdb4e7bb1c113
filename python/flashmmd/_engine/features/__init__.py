"""The feature engine, which replaces each kernel by a few Nyström or Fourier features of a row."""
