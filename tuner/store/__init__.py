"""A job's folder and its record, which is the truth about the job."""
