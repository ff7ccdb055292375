"""Pictures and label tables as public data sets have them."""

import json

import numpy as np
import pytest
from PIL import Image

from segment_comparison import InputError, batch, compare

VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, *[9, 9, 9] * 252, 224, 224, 192]


def squares(*values):
    array = np.zeros((64, 64), np.uint8)
    for number, value in enumerate(values):
        array[5 + 15 * number : 15 + 15 * number, 5:15] = value
    return array


def saved(path, array, palette=None):
    path.parent.mkdir(exist_ok=True)
    picture = Image.fromarray(array)
    if palette:
        picture.putpalette(palette)
    picture.save(path)
    return path


def dices(result):
    return {row["segment"]: row["dice"] for row in result.rows()}


def test_a_table_of_indices_applies_to_a_palette_that_lacks_them(tmp_path):
    reference, test = saved(tmp_path / "a.png", squares(1, 2, 255), VOC), saved(tmp_path / "b.png", squares(1, 2), VOC)
    assert dices(compare(reference, test, labels={"ignore": 255})) == {"1": 1, "2": 1}


def test_colours_against_values_are_refused_even_with_a_border_of_255(tmp_path):
    array = squares(1, 2, 255)
    with pytest.raises(InputError, match="--labels"):
        compare(saved(tmp_path / "a.png", array, VOC), saved(tmp_path / "b.png", array))


def test_thin_vessels_in_two_shades_are_labels(tmp_path):
    array = (np.eye(64) * 255 + np.eye(64, k=9) * 127).astype(np.uint8)
    assert dices(compare(*[saved(tmp_path / "a.png", array)] * 2)) == {"127": 1, "255": 1}


def test_photographs_beside_masks_are_no_cases(tmp_path):
    saved(tmp_path / "manual/p1.jpg", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    for name in ("manual/p1_mask.png", "auto/p1.png"):
        saved(tmp_path / name, squares(255))
    assert dices(batch(tmp_path / "manual", tmp_path / "auto", workers=1)) == {"255": 1}


def test_a_label_value_never_selects_a_union(tmp_path):
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "whole": [1, 2], "core": 2}}))
    with pytest.raises(InputError, match="choose from whole, core"):
        compare(saved(tmp_path / "a.png", squares(1, 2)), saved(tmp_path / "b.png", squares(1)), segments=[1])
