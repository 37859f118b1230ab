"""What the MLP and the Informer share: windows, training and forecasting."""
