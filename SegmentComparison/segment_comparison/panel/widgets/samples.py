"""The generated samples in the module Sample Data."""

from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _


def registerSamples(resources: Path) -> None:
    if not hasattr(slicer.modules, "sampledata"):
        return
    from SampleData import SampleDataLogic

    for name, title in (("phantom", _("Abdominal phantom")), ("cube_and_sphere", _("Cube and sphere"))):
        SampleDataLogic.registerCustomSampleDataSource(
            category=_("Compare Segments"),
            sampleName=title,
            uris="",  # Nothing is downloaded, but one entry is required.
            customDownloader=partial(_generate, name),
            thumbnailFileName=str(resources / "Icons" / f"{name}.png"),
        )


def _generate(name: str, source: object) -> None:
    from segment_comparison.panel.state import samples

    with slicer.util.WaitCursor():
        getattr(samples, f"add_{name}")(slicer.mrmlScene)
        slicer.util.resetSliceViews()
