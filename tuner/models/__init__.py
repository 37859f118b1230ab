"""The model families: the only code that imports torch or jax."""
