"""Words, written style and the vocabulary."""
