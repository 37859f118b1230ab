"""This machine: its files, processes, cores and credentials."""
