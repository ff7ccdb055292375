"""Compare one reference with one or more methods over many cases."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Unpack

from segment_comparison.api.cohort_result import CohortResult, Walk, input_paths, run_cohort
from segment_comparison.api.options import Options
from segment_comparison.api.runner.cases.loading import Recipe
from segment_comparison.api.runner.workers.executors import executing
from segment_comparison.cohort.design import METHOD, Design, batch_design, batch_design_of_folders
from segment_comparison.cohort.summary import summary_table, worst_table
from segment_comparison.cohort.table import CohortTable, Group
from segment_comparison.errors import InputError
from segment_comparison.inputs.cases import REFERENCE, Cases, items_of, located, named_folders
from segment_comparison.inputs.manifest import Manifest, batch_items
from segment_comparison.progress import Progress


class BatchResult(CohortResult):
    """One row per case, method and structure."""

    TABLES = ("results", "summary", "tests", "volumes", "worst")

    @property
    def methods(self) -> list[str]:
        return list(self.design.sides[1:])

    def _statistics(self, structures: Sequence[Group], each: Walk) -> Iterable[CohortTable]:
        from segment_comparison.cohort.batch_tables import tests_table
        from segment_comparison.cohort.volume_tables import volumes_table

        groups = self._groups(each(structures))
        yield summary_table(each(groups), [METHOD], self._summarised)
        yield tests_table(each(structures), self._summarised, self.methods)
        yield volumes_table(each(groups))
        yield worst_table(each(groups), self.design.identity_columns, self._summarised)

    def _groups(self, structures: Iterable[Group]) -> list[Group]:
        return [group for structure in structures for group in structure.split("method", order=self.methods)]

    def _methods_of_statistics(self) -> str:
        tests = (
            " Methods were compared by two-sided Wilcoxon signed-rank tests on the cases scored for both, leaving out "
            "zero differences, with Holm's correction over all structures and pairs of methods of each measure."
        )
        return (
            f".{tests if len(self.methods) > 1 else ''} Volumes were compared by Bland and Altman's limits of "
            "agreement (mean difference ± 1.96 SD) and the intraclass correlation ICC(A,1), whose interval is from "
            "the F distribution."
        )


def batch(
    reference: Cases | Manifest,
    test: Cases | Mapping[str, Cases] | Sequence[Cases] | None = None,
    *,
    out: str | Path | None = None,
    report: bool = True,
    title: str | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> BatchResult:
    """Compare the cases of `reference` with those of `test`, or those that a manifest lists.

    Cases are a folder, or a dict of case names to inputs. For several methods, `test` is a list of those, or a dict
    of them by method. With `out`, the tables are written there, and a run that was stopped goes on where it was.
    The report, under `title`, and a workbook are written too, unless `report` is False.
    A case that fails becomes an `error` row. Bad usage, or a run in which all cases fail, raises `InputError`.
    """
    design = _design(reference, test)
    workers = executing(options.get("workers"), executor, scheduler)
    inputs = input_paths(design, reference, options)
    return run_cohort(BatchResult, design, Recipe.of(design, options), inputs, out, workers, progress, report, title)


def _design(reference: Any, test: Any) -> Design:
    if test is None:
        return batch_design(*batch_items(reference))
    if isinstance(test, list | tuple):
        methods = named_folders(test)
    elif not isinstance(test, Mapping):
        methods = named_folders([test])
    else:
        methods = (
            {str(method): cases for method, cases in test.items()}
            if _names_methods(reference, test)
            else {"test": test}
        )
    if not methods or REFERENCE in methods:
        raise InputError("A batch needs a method with a name: give a folder of predictions, or a dict of them.")
    return batch_design_of_folders(reference, methods)


def _names_methods(reference: Cases, test: Mapping[Any, Any]) -> bool:
    """Whether the keys are methods. They are cases if the reference has a case of such a name."""
    if any(isinstance(each, Mapping) for each in test.values()):
        return True
    are_folders = all(isinstance(path := located(each), Path) and not path.is_file() for each in test.values())
    return are_folders and not items_of(test, "test").keys() & items_of(reference, REFERENCE).keys()
