"""The HTTP service: the jobs of one workspace, behind a token and a queue."""
