"""Ray: starting or joining a cluster, and the pool of warm workers on it."""
