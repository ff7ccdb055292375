"""Working a panel's session without a panel."""

import time
from contextlib import closing

from segment_comparison.panel.state.session import Session
from support import nodes


def settle(session):
    deadline = time.monotonic() + 60
    while session.needs_polling:
        assert time.monotonic() < deadline
        session.poll()
    return session


def compared(session):
    settle(session)
    assert session.pair.why_not() == ""
    session.pair.compare()
    settle(session)
    return session.pair.record and session.pair.record.rows


def shifted_boxes(scene):
    """Two boxes of 10³ voxels, 2 mm apart: Tanimoto is 800 / 1200."""
    made = nodes.segmentation(scene, nodes.A, name="manual"), nodes.segmentation(scene, nodes.S, name="auto")
    for node in made:
        node.CreateDefaultDisplayNodes()
    return made


def reopened(session, folder):
    other = Session(nodes.reopened(session.logic, folder))
    other.set_on_screen(True)
    return closing(settle(other))


def outputs(scene):
    return [node.GetName() for node in scene.GetNodes() if node.GetAttribute("SegmentCompare.Output")]
