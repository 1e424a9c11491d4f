"""The web page on which people review a folder's captions."""
