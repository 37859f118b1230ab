"""Times as people write them, and the regular grid that they lie on."""
