"""Runs the cases of a batch or a study: in parallel, with progress and cancelling, and so that it can resume."""
