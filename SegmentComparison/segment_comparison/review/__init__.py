"""Looking at a finished run's cases, rating their outlines and correcting them, without Slicer."""
