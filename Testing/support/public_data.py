"""Where the public segmentations are. They are not part of the repository."""

import os
from pathlib import Path

FOLDER = Path(os.environ.get("SEGMENT_COMPARISON_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
