"""What `train` adds to prepare and fit: settings that suit the data, a folder, and a verdict."""
