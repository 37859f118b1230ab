"""The process that owns a job: it asks the search, hands out work and records the outcomes."""
