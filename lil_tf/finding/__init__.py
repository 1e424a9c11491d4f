"""Finding a folder's photos by words, or by a photo. Only new photos need TensorFlow."""
