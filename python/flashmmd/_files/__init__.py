"""From the files that people save to the two samples that `compare` takes."""
