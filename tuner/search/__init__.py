"""Deciding what to train next. Nothing here reads a clock or a file."""
