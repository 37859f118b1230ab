"""Running pieces of work: what one does, and the workers that do them."""
