"""What every other folder needs: checks of options, seeds, memory, progress, warnings and records."""
