"""Scores of generative models, computed on embeddings."""
