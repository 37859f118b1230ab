"""Which points are scored, how, and what the scores allow one to say."""
