"""Results and views become nodes."""
