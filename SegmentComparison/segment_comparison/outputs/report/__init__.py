"""Self-contained HTML reports."""

from segment_comparison import optional

optional.require("The HTML report", "jinja2", "matplotlib")
