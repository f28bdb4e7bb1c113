"""The units that a test exchanges between the samples (rows, batches or groups), and their labellings."""
