"""The kernels, banks of them, and the rules that choose their bandwidths."""
