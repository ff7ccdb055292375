"""Going on after a stop, without reusing anything that has changed."""
