"""The catalogue of measures, the conventions, and the comparison of one pair of segments."""
