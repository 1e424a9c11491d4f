"""The captions of one folder: who wrote each, which wins, and how a change is saved."""
