"""From photos or features to captions."""
