"""LSTM-in-LSTM and its baselines, behind one step interface."""
