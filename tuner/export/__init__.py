"""A fitted model, and the folder that holds it."""
