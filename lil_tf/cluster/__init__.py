"""The same work, on Ray."""
