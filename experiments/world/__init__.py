"""The parts of `general`'s recipe: its captions, its words, and its checks on wider photos."""
