"""Training: the loop, its objectives and checkpoints, and Vertex AI."""
