from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from segment_comparison.errors import InputError
from support.view_cases import bump_and_notch, comparison_of

pytest.importorskip("matplotlib")

from segment_comparison.outputs.figures.pair import save_distance_map, save_histogram


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_the_map_is_a_png_with_red_at_the_top_and_blue_on_the_left(tmp_path):
    save_distance_map(comparison_of(*bump_and_notch()), tmp_path / "map.PNG")
    picture = np.asarray(Image.open(tmp_path / "map.PNG", formats=["PNG"])).astype(int)
    globe = picture[: int(0.72 * len(picture))]
    red, blue = (np.argwhere(sign * (globe[..., 0] - globe[..., 2]) > 60).mean(axis=0) for sign in (1, -1))
    assert red[0] < 0.4 * len(globe) < blue[0] and blue[1] < 0.4 * globe.shape[1]


def test_names_stay_text_and_the_same_figure_gives_the_same_bytes(tmp_path):
    name = r"$\bad$ <b>&"
    comparison = comparison_of(*({name: mask} for mask in bump_and_notch()))
    for file in ("first.svg", "second.svg"):
        save_histogram(comparison, tmp_path / file)
    assert {f"{name}: cumulative histogram", "Hausdorff 6.00 mm"} <= set(texts(tmp_path / "first.svg"))
    assert (tmp_path / "first.svg").read_bytes() == (tmp_path / "second.svg").read_bytes()


def test_another_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png or \.svg"):
        save_histogram(comparison_of(*bump_and_notch()), tmp_path / "curve.doc")
    assert not list(tmp_path.iterdir())
