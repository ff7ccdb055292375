"""The segment-comparison command."""
