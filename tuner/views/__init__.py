"""A job's state as values and as text, for every interface."""
