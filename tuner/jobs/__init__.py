"""What the command line, the Python API and the service do to jobs."""
