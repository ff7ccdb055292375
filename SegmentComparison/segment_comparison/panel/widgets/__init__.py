"""The widgets, and the only code that imports Qt."""
