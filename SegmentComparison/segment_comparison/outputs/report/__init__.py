"""Self-contained HTML reports."""

from segment_comparison.errors import require_packages

require_packages("The HTML report", "jinja2", "matplotlib")
