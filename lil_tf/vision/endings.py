"""What photo files are called. Loads no TensorFlow, so that the caption readers can use it."""

PHOTO_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff"),
)
