"""The parts of the local stand-in for TF Serving. None of this is public."""
