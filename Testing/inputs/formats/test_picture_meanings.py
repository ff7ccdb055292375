"""What colours, backgrounds and thresholds mean in pictures, through the command line."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image

from segment_comparison import batch, compare
from support.compare_command import compared, dices, refused
from support.reading import counts, read, refusal

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
LEFT, RIGHT = np.s_[5:15, 5:15], np.s_[5:15, 25:35]
STORAGES = ["RGB.png", "RGBA.png", "P.png", "P.gif", "P.bmp", "RGB.bmp", "RGB.tif"]


def disc(centre=50.0, radius=20):
    return np.hypot(*(np.indices((100, 100)) - [[[50.3]], [[centre]]])) < radius


def dice(first, second):
    return pytest.approx(2 * (first & second).sum() / (first.sum() + second.sum()))


def saved(path, pixels, **options):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **options)
    return path


def squares(path, *painted):
    pixels = np.zeros((40, 40, 3), np.uint8)
    for place, colour in painted:
        pixels[place] = colour
    picture = Image.fromarray(pixels)
    if path.stem.endswith("RGBA"):
        picture = Image.fromarray(np.dstack([pixels, pixels.any(axis=2) * np.uint8(255)]))
    elif path.stem.endswith("P"):
        picture = picture.quantize()
    picture.save(path)
    return path


def labels_file(folder, labels):
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder / "labels.json"


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations_with_replacement(STORAGES, 2))[::2])
def test_a_colour_is_one_structure_however_it_is_stored(tmp_path, first, second):
    red = squares(tmp_path / f"red{first}", (LEFT, RED))
    green = squares(tmp_path / f"green{second}", (LEFT, GREEN))
    both = squares(tmp_path / f"both{second}", (LEFT, RED), (RIGHT, GREEN))
    assert sorted(dices(red, green).values()) == ["extra", "missing"]
    assert list(dices(both, red).values()) == ["missing", 1]


def test_blue_is_not_white(tmp_path):
    first = squares(tmp_path / "a.png", (LEFT, BLUE), (RIGHT, WHITE))
    second = squares(tmp_path / "b.png", (LEFT, WHITE), (RIGHT, BLUE))
    assert list(dices(first, second).values()) == [0, 0]


def test_labels_name_colours_by_number_and_a_palette_by_index(tmp_path):
    both = squares(tmp_path / "both.png", (LEFT, RED), (RIGHT, BLUE))
    red = squares(tmp_path / "redP.png", (LEFT, RED))
    table = labels_file(tmp_path, {"artery": 0xFF0000, "vein": 0x0000FF})
    assert dices(both, red, "--labels", table) == {"artery": 1, "vein": "missing"}
    indices = np.zeros((40, 40), np.uint8)
    indices[LEFT], indices[RIGHT] = 1, 2
    palette = Image.fromarray(indices)
    palette.putpalette([0, 0, 0, *RED, *GREEN])
    palette.save(tmp_path / "palette.png")
    arguments = tmp_path / "palette.png", saved(tmp_path / "grey.png", indices)
    assert dices(*arguments, "--labels", labels_file(tmp_path, {"a": 1, "b": 2})) == {"a": 1, "b": 1}
    palette.putpalette([0] * 9)
    palette.save(tmp_path / "palette.png")
    assert dices(*arguments) == {"1": 1, "2": 1}


@pytest.mark.parametrize("quality", [50, 75, 95, 100])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_mask_that_went_through_jpeg_needs_its_threshold(tmp_path, capsys, quality, name):
    blurred = np.asarray(Image.open(saved(tmp_path / "a.jpg", disc() * 255, quality=quality)))
    lossy = tmp_path / name if name == "a.jpg" else saved(tmp_path / name, blurred)
    moved = saved(tmp_path / "b.png", disc(53) * 255)
    assert list(dices(lossy, moved, "--threshold", 128).values()) == [dice(blurred >= 128, disc(53))]
    assert "--threshold" in refused(capsys, lossy, moved)
    assert "threshold" in refused(capsys, lossy, moved, "--threshold", 0.5)
    table = labels_file(tmp_path, {"disc": 255})
    assert dices(lossy, moved, "--threshold", 128, "--labels", table) == {"disc": dice(blurred >= 128, disc(53))}


@pytest.mark.parametrize(("ground", "options"), [(0, ()), (255, ("--background", "white"))])
def test_a_colour_survives_jpeg_but_two_are_refused(tmp_path, capsys, ground, options):
    pixels = np.where(disc()[..., None], RED, ground)
    arguments = saved(tmp_path / "a.jpg", pixels), saved(tmp_path / "b.png", pixels), *options
    assert list(dices(*arguments, "--threshold", 128).values()) == [pytest.approx(1, abs=0.02)]
    assert "--threshold" in refused(capsys, *arguments)
    pixels[:20, 5:40] = GREEN
    saved(tmp_path / "a.jpg", pixels)
    assert "blends several colours" in refused(capsys, *arguments, "--threshold", 128)


@pytest.mark.parametrize("background", ["white", "#FFFFFF", "255"])
@pytest.mark.parametrize("mode", ["L", "RGB", "P", "1"])
def test_a_black_disc_on_white_needs_its_background(tmp_path, capsys, background, mode):
    for name, centre in (("a.png", 50), ("b.png", 53)):
        Image.fromarray(~disc(centre)).convert(mode).save(tmp_path / name)
    arguments = tmp_path / "a.png", tmp_path / "b.png"
    assert "--background" in refused(capsys, *arguments)
    assert dices(*arguments, "--background", background) == {"0": dice(disc(), disc(53))}
    assert list(dices(*arguments, "--background", 0).values()) == [dice(~disc(), ~disc(53))]


def test_a_black_disc_on_white_in_jpeg(tmp_path, capsys):
    arguments = saved(tmp_path / "a.jpg", ~disc() * 255), saved(tmp_path / "b.png", ~disc(53) * 255), "--threshold", 128
    assert "--background" in refused(capsys, *arguments)
    assert dices(*arguments, "--background", "white") == {"0": dice(disc(), disc(53))}


def test_inputs_with_different_backgrounds_are_refused(tmp_path, capsys):
    arguments = saved(tmp_path / "a.png", ~disc() * 255), saved(tmp_path / "b.png", disc() * 255)
    assert "same background" in refused(capsys, *arguments, "--background", "white")
    assert "whole number" in refused(capsys, *arguments, "--background", "whitish")


@pytest.mark.parametrize("options", [(), ("--background", 255)])
def test_cup_0_rim_128_background_255(tmp_path, options):
    paths = [saved(tmp_path / f"{x}.png", 255 - 127 * disc(x) - 128 * disc(x, 8)) for x in (50, 53)]
    table = labels_file(tmp_path, {"cup": 0, "disc": [0, 128]})
    expected = {"cup": dice(disc(50, 8), disc(53, 8)), "disc": dice(disc(50), disc(53))}
    assert dices(*paths, "--labels", table, *options) == expected


def test_black_beside_transparent_pixels(tmp_path):
    pixels = np.zeros((40, 40, 4))
    pixels[LEFT], pixels[30:32, :] = (0, 0, 0, 255), (*WHITE, 255)
    path = saved(tmp_path / "a.png", pixels)
    assert "--background transparent" in refusal(path)
    assert counts(read(path, background="transparent")) == {0: 100, 255: 80}
    assert counts(read(path, background="black")) == {255: 80}
    assert counts(read(saved(path, np.full((9, 9, 4), (*WHITE, 0))))) == {}


@pytest.mark.parametrize("name", ["a.gif", "a.bmp"])
def test_grey_levels_in_gif_and_bmp(tmp_path, name):
    pixels = disc() * 100 + disc(radius=8) * 100
    assert dices(saved(tmp_path / name, pixels), saved(tmp_path / "b.png", pixels)) == {"100": 1, "200": 1}


def test_a_smoothed_edge_needs_a_threshold_even_on_a_small_disc(tmp_path):
    small = np.asarray(Image.fromarray(disc(47.2) * np.uint8(255)).resize((23, 23), Image.Resampling.BOX))
    path = saved(tmp_path / "a.png", small)
    assert "--threshold" in refusal(path)
    assert counts(read(path, threshold=128)) == {1: (small >= 128).sum()}


def test_a_jpeg_that_asks_to_be_turned_is_refused(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert "EXIF" in refusal(saved(tmp_path / "a.jpg", disc() * 255, exif=exif), threshold=128)


def test_a_region_is_not_read_with_the_names_of_the_inputs(tmp_path):
    paths = [saved(tmp_path / f"{x}.png", ~disc(x) * 255) for x in (50, 53)]
    half = np.indices((100, 100))[1] < 50
    (row,) = compare(*paths, labels={"disc": 0}, within=saved(tmp_path / "half.png", half)).rows()
    assert row["dice"] == dice(disc() & half, disc(53) & half)
    assert compared(*paths, "--background", 255)["0"]["status"] == "ok"


def test_colours_have_readable_names_that_options_understand(tmp_path):
    both = squares(tmp_path / "both.png", (LEFT, RED), (RIGHT, (128, 64, 32)))
    red = squares(tmp_path / "redP.png", (LEFT, RED))
    assert dices(both, red) == {"red (#ff0000)": 1, "#804020": "missing"}
    assert dices(both, red, "--segments", "#FF0000") == {"red (#ff0000)": 1}
    assert [row["dice"] for row in compare(both, red, "#ff0000", "red (#ff0000)").rows()] == [1]
    (tmp_path / "labels.csv").write_text("value,name\n#ff0000,artery\n#804020,vein\n")
    for table in (tmp_path / "labels.csv", labels_file(tmp_path, {"artery": "#ff0000", "vein": "#804020"})):
        assert dices(both, red, "--labels", table) == {"artery": 1, "vein": "missing"}
    assert [row["segment"] for row in batch({"case": both}, {"A": {"case": red}}).rows()] == [
        "#804020",
        "red (#ff0000)",
    ]


def test_colours_against_label_values(tmp_path, capsys):
    values = np.zeros((40, 40))
    values[LEFT] = 1
    assert list(dices(squares(tmp_path / "red.png", (LEFT, RED)), saved(tmp_path / "a.png", values)).values()) == [1]
    values[RIGHT] = 2
    paths = squares(tmp_path / "bothP.png", (LEFT, RED), (RIGHT, GREEN)), saved(tmp_path / "a.png", values)
    assert "--labels" in refused(capsys, *paths)
    table = labels_file(tmp_path, {"a": {"reference": "#ff0000", "test": 1}, "b": {"reference": "#00ff00", "test": 2}})
    assert dices(*paths, "--labels", table) == {"a": 1, "b": 1}
    assert [row["dice"] for row in compare(*paths, labels={"#ff0000": 1, "#00ff00": 2}).rows()] == [1, 1]
