"""Caption files, one module a format. Nothing here knows a model."""
