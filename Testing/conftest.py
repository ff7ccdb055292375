import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public segmentations, which is not part of the repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SEGMENT_COMPARISON_DATA", default))
    if not (folder / "expected.csv").is_file():
        pytest.skip("the public data is absent: set SEGMENT_COMPARISON_DATA to its folder")
    return folder
