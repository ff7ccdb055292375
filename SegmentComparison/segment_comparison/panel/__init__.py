"""The widget of the Slicer module."""
