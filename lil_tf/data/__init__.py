"""Caption files, records and the input pipeline."""
