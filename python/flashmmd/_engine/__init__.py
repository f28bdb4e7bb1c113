"""From pooled rows, a bank and labellings to every kernel's MMD² under every labelling."""
