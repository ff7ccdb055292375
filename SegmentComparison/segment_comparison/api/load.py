"""Open a finished batch or study again."""

import os

from segment_comparison.api.batch import BatchResult
from segment_comparison.api.cohort_result import CohortResult, input_paths
from segment_comparison.api.stored_run import stored_run
from segment_comparison.api.study import StudyResult
from segment_comparison.paths import absolute_source


def load(folder: str | os.PathLike[str]) -> CohortResult:
    """The result of the run that wrote `folder`, without computing a case again.

    Parameters
    ----------
    folder
        The `out` of a batch or a study. It may have moved. Its cases open if the inputs have moved with it.

    Returns
    -------
    BatchResult or StudyResult
        As the run returned it, with its `protocol`, and with the ratings that reviewers have given since.
    """
    cohort, protocol, finished = stored_run(absolute_source(folder))
    result_type = StudyResult if cohort.is_study else BatchResult
    result = result_type(cohort, protocol, finished, input_paths(cohort, protocol.region, protocol.within))
    result.folder = absolute_source(folder)
    return result
