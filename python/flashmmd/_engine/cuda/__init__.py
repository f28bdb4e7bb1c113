"""The CUDA back end. Nothing imports it until a GPU is about to be used."""
