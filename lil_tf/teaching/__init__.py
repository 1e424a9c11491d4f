"""What `train` adds to prepare and fit: a recipe with replay, a folder, and a verdict."""
