"""The report as one page, and its figures as files."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from segment_comparison.cohort.checkpoints import Checkpoint
from segment_comparison.cohort.table import Group
from segment_comparison.names import listed
from segment_comparison.outputs.figures.canvas import save_figure
from segment_comparison.outputs.files import write_text
from segment_comparison.outputs.report.cohort.cases import comparisons_section, problems_section, worst_section
from segment_comparison.outputs.report.cohort.content import Content, Section, counted
from segment_comparison.outputs.report.cohort.raters import measures_section, raters_section
from segment_comparison.outputs.report.cohort.summaries import TABULATED, box_section, overview_section, summary_section
from segment_comparison.outputs.report.cohort.volumes import volume_section
from segment_comparison.outputs.report.page import Picture, write_page
from segment_comparison.outputs.report.sections import Where
from segment_comparison.paths import file_name

_CAPTIONS = "captions.txt"
_MOST_BOX_FIGURES, _MOST_VOLUME_FIGURES, _MOST_HEAT_MAPS = 6, 1, 4


def write_report(path: str | Path, content: Content, title: str | None, checkpoint: Checkpoint) -> None:
    """However large the run, the page has a bounded number of figures and rows, and says what it leaves out."""
    design = content.design
    facts = {
        "Cases": f"{len(design.cases):,}",
        "Structures": f"{len({group.key['segment'] for group in content.groups}):,}",
        "Comparisons": counted(Group({}, content.rows, True)),
    }
    if design.is_study:
        facts |= {"Raters": listed(design.humans), "Algorithms": listed(design.sides[len(design.humans) :])}
    else:
        facts["Methods"] = listed(design.sides[1:])
    notes = list(content.notes)
    if content.drawn_convention:
        notes.append(f"Figures and counts are in the convention {content.drawn_convention}. The statistics have all.")
    write_page(
        path,
        "cohort.html",
        checkpoint,
        heading=title or ("Observer study" if design.is_study else "Batch evaluation"),
        facts={name: value for name, value in facts.items() if value},
        notes=notes,
        sections=[section for section in _sections(content, is_bounded=True) if section.parts],
        leading=content.shown(),
        measures=content.shown([*TABULATED, "kappa"] if design.is_study else TABULATED),
        methods=content.methods,
    )


def figure_files(content: Content, formats: Sequence[str]) -> dict[str, Callable[[Path], None]]:
    """By file name, what writes each figure, even if the report has no room for it, and last their captions."""
    seen: Counter[str] = Counter()
    pictures: dict[str, Picture] = {}
    for picture in _pictures(_sections(content, is_bounded=False)):
        seen[picture.file_stem.casefold()] += 1
        repeat = seen[picture.file_stem.casefold()]
        pictures[f"{picture.file_stem} ({repeat})" if repeat > 1 else picture.file_stem] = picture
    files: dict[str, Callable[[Path], None]] = {
        file_name(stem, f".{ending}"): partial(_write_figure, picture)
        for stem, picture in pictures.items()
        for ending in formats
    }
    captions = "".join(f"{stem}: {picture.caption}\n" for stem, picture in pictures.items())
    return files | {_CAPTIONS: partial(write_text, captions)}


def _write_figure(picture: Picture, path: Path) -> None:
    save_figure(picture.draw(), path)


def _sections(content: Content, is_bounded: bool) -> list[Section]:
    boxes, volumes, maps = (_MOST_BOX_FIGURES, _MOST_VOLUME_FIGURES, _MOST_HEAT_MAPS) if is_bounded else (None,) * 3
    is_study = content.design.is_study
    return [
        summary_section(content),
        problems_section(content),
        box_section(content, boxes),
        overview_section(content),
        *([raters_section(content, maps), measures_section(content, maps)] if is_study else [_tests_section(content)]),
        volume_section(content, volumes),
        worst_section(content),
        comparisons_section(content),
    ]


def _tests_section(content: Content) -> Section:
    explanation = (
        "Two-sided Wilcoxon signed-rank tests on the cases scored for both methods, with a miss as the worst value. "
        "Holm’s correction is over all structures and pairs of methods of one measure."
    )
    columns = "segment measure method_a method_b n left_out median_a median_b a_better b_better p p_holm"
    listings = content.listing("tests", explanation, columns, content.shown())
    return Section("Tests between methods", listings if len(content.design.cases) > 1 else [])


def _pictures(sections: Sequence[Section]) -> Iterator[Picture]:
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Where):
            yield from (part.map, part.curve, part.slice)
        elif isinstance(part, Picture | list):
            yield from part if isinstance(part, list) else [part]
