"""The reports of a batch and of an observer study."""
