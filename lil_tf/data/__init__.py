"""The work of prepare, records and the input pipeline."""
