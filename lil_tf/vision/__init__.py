"""From the bytes of a photo to its features."""
