"""The differentiable MMD² behind `flashmmd.torch`. Importing its modules imports PyTorch."""
