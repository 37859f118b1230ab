"""A job's options resolved against its data, before anything trains."""
