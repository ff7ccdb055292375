"""The building blocks of the sections."""
