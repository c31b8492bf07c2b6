"""The default LSTM network."""
