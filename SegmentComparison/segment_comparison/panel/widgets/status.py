"""A progress bar with Cancel while work runs, and otherwise a message."""

from collections.abc import Sequence
from pathlib import Path

import qt
import slicer

from segment_comparison.mrml.session.worker import Job, Worker

_ICON_PIXELS = 16
_BAR_STEPS = 1000


class Status:
    def __init__(self, uiFolder: Path, workers: Sequence[Worker], *, tellsTimeLeft: bool = False) -> None:
        """Only the first worker's time left is told."""
        self.widget = slicer.util.loadUI(str(uiFolder / "Status.ui"))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self._workers, self._tellsTimeLeft = workers, tellsTimeLeft
        self.ui.progressBar.maximum = _BAR_STEPS

    def cancel(self) -> None:
        for worker in self._workers:
            worker.cancel()

    def show(self, text: str, *, isWarning: bool = False) -> None:
        """A worker's failure takes the place of the text."""
        failures = [worker.failure.message for worker in self._workers if worker.failure]
        text, isRunning = " ".join(failures) or text.strip(), self._job is not None
        icon = qt.QStyle.SP_MessageBoxInformation
        if failures or isWarning:
            icon = qt.QStyle.SP_MessageBoxCritical if failures else qt.QStyle.SP_MessageBoxWarning
        self.ui.icon.setPixmap(self.widget.style().standardIcon(icon).pixmap(_ICON_PIXELS))
        self.ui.message.text = text
        self.ui.running.setVisible(isRunning)
        self.ui.notice.setVisible(bool(text) and not isRunning)
        self.widget.parent().setVisible(bool(text) or isRunning)
        self.showProgress()

    def showProgress(self) -> None:
        if (job := self._job) is None:
            return
        done, total = job.steps
        words = job.time_left(done, total) if self._tellsTimeLeft and job is self._workers[0].job else job.title
        self.ui.progressBar.format = words
        self.ui.progressBar.value = _BAR_STEPS * done // max(1, total)

    @property
    def _job(self) -> Job | None:
        return next((worker.job for worker in self._workers if worker.job), None)
