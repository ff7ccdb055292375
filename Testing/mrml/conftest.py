import pytest


@pytest.fixture
def logic(capfd):
    """On a scene of its own. The test fails if VTK logs an error or a warning."""
    from segment_comparison.mrml import SegmentCompareLogic

    yield SegmentCompareLogic()
    assert capfd.readouterr().err == ""


@pytest.fixture
def scene(logic):
    return logic.scene
