"""What a job's model is worth: its backtest, a comparison, and what its inputs add."""
