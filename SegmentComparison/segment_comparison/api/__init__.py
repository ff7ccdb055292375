"""compare, batch and study: read, compute, write."""
