"""Figures drawn with matplotlib, without pyplot."""

from segment_comparison.errors import require_packages

require_packages("Drawing a figure", "matplotlib")
