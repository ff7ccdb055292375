"""Our results beside those of other tools, published values and geometry. `make validate` runs it."""
