"""Figures drawn with matplotlib, without pyplot."""

from segment_comparison import optional

optional.require("Drawing a figure", "matplotlib")
