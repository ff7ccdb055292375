"""Which segment goes with which, by names, label values and label tables."""
