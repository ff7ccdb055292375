import locale

import pytest
from hypothesis import HealthCheck, settings

from support import public_data

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def same_locale():
    """VTK 9.5 leaves the process in the C locale after a .vtk file, so that later tests would read text as ASCII."""
    before = locale.setlocale(locale.LC_CTYPE)
    yield
    locale.setlocale(locale.LC_CTYPE, before)


@pytest.fixture(scope="session")
def data():
    """The folder of public segmentations."""
    if not public_data.FOLDER.is_dir():
        pytest.skip("the public data is absent: set SEGMENT_COMPARISON_DATA to its folder")
    return public_data.FOLDER


@pytest.fixture
def logic(capfd):
    """On a scene of its own. The test fails if VTK logs an error or a warning."""
    from segment_comparison.mrml import SegmentCompareLogic

    yield SegmentCompareLogic()
    assert capfd.readouterr().err == ""


@pytest.fixture
def scene(logic):
    return logic.scene
