"""Finds the dataset.json that nnU-Net keeps beside or above its label maps."""

import os
from collections.abc import Sequence
from pathlib import Path

from segment_comparison.errors import InputError
from segment_comparison.inputs.structures.label_files import read_dataset_json
from segment_comparison.inputs.structures.label_map import LabelMap
from segment_comparison.inputs.structures.listing import Listing
from segment_comparison.paths import resolved

_ONE_BELOW = ("labelsTr", "labelsTs", "gt_segmentations", "postprocessed")


def dataset_files(path: Path) -> list[Path]:
    """Where the dataset.json of a label map may be, nearest first. For a link, beside its target too."""
    places = []
    for folder in dict.fromkeys((path.parent, resolved(path).parent)):
        places.append(folder)
        if folder.name in _ONE_BELOW:
            places.append(folder.parent)
        elif folder.name.startswith("validation") and folder.parent.name.startswith("fold_"):
            places.append(folder.parent.parent)
    return [folder / "dataset.json" for folder in places]


def own_tables(listings: Sequence[Listing]) -> dict[str, LabelMap]:
    """By `Listing.identity`, the tables of those files that have one and that have labels without names."""
    tables: dict[Path, LabelMap | None] = {}
    found = {}
    for identity in dict.fromkeys(each.identity for each in listings if each.identity and each.has_numbers):
        for file in dataset_files(Path(identity)) if Path(identity).is_absolute() else ():
            if file not in tables:
                tables[file] = read_dataset_json(file) if os.path.isfile(file) else None  # noqa: PTH113 (never raises)
            if table := tables[file]:
                found[identity] = table
                break
    return found


def shared_table(sides: Sequence[Sequence[Listing]], own: dict[str, LabelMap], symmetric: bool) -> LabelMap | None:
    """The table for inputs that have none. Label maps are paired by value, so one's table describes the others too."""
    if not own or (not symmetric and any(each.has_names for each in sides[0])):
        return None
    unnamed = [[each for each in side if not each.has_names] for side in sides]
    tables = [[own.get(each.identity or "") for each in side] for side in unnamed]
    if all(map(all, tables)):
        return None
    deciding = tables[:1] if any(tables[0]) and not symmetric else tables
    distinct = {_meaning(table): table for side in deciding for table in side if table}
    if len(distinct) > 1:
        raise InputError(
            "The inputs have dataset.json files with different labels, and some inputs have none: give the one that "
            "applies as --labels (labels=)."
        )
    return next(iter(distinct.values()), None)


def _meaning(table: LabelMap) -> object:
    return table.ignored, frozenset((key, frozenset(each.members)) for key, each in table.by_name.items())
