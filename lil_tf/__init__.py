"""Image captioning with LSTM-in-LSTM."""
