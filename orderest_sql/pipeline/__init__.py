"""What all engines share, on Polars columns: encoding, partitions, lazy counts and results."""
