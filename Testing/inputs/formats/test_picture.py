import numpy as np
import pytest
from PIL import Image

from segment_comparison.inputs.colours import colour_label
from support.reading import assert_same_points, centres, counts, read, refusal, two_labels

LABELS = two_labels()[3]
MASK = (LABELS == 1).astype(np.uint8)
BOTH = {1: 30, 7: 4}


def channels(*planes):
    return Image.fromarray(np.stack(np.broadcast_arrays(*planes), axis=-1).astype(np.uint8))


def with_palette(indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(palette)
    return picture


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (Image.fromarray(LABELS), BOTH),
        (Image.fromarray(MASK > 0), {1: 30}),
        (Image.fromarray(LABELS.astype(np.uint16) * 1000), {1000: 30, 7000: 4}),
        (with_palette(LABELS, [0, 0, 0, *range(50, 71)]), {colour_label(0x323334): 30, colour_label(0x444546): 4}),
        (with_palette(1 - MASK, [255, 255, 255, 0, 0, 0]), {255: 30}),
        (channels(MASK * 255, 255), {255: 30}),
        (channels(0, 0, 0, MASK * 255), {255: 30}),
        (channels(255, 255 - MASK * 255, 255, MASK * 128), {colour_label(0xFF00FF): 30}),
        (channels(LABELS, LABELS, LABELS), BOTH),
        (channels(MASK * 255, 0, 0), {colour_label(0xFF0000): 30}),
        (channels(MASK * 255, 0, (LABELS == 7) * 255), {colour_label(0xFF0000): 30, colour_label(0x0000FF): 4}),
    ],
)
@pytest.mark.parametrize("name", ["a.PNG", "a.tif"])
def test_every_kind_of_mask(tmp_path, picture, expected, name):
    picture.save(tmp_path / name)
    segmentation = read(tmp_path / name)
    assert (counts(segmentation), segmentation.grid.shape, segmentation.calibrated) == (expected, (1, 9, 11), False)


def test_the_pixel_size_is_width_then_height(tmp_path):
    Image.fromarray(LABELS).save(tmp_path / "a.png")
    segmentation = read(tmp_path / "a.png", pixel_size=(0.5, 2))
    assert segmentation.calibrated
    assert_same_points(centres(segmentation.segments[1]), [(0, -2, 0), (-0.5, -2, 0), (0, -4, 0), (-0.5, -4, 0)])
    assert read(tmp_path / "a.png", pixel_size=[0.5]).grid.affine[1, 1] == -0.5
    assert "pixel size" in refusal(tmp_path / "a.png", pixel_size=0)


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})])
def test_a_cut_picture_is_refused_quietly(tmp_path, name, options, capfd):
    Image.fromarray(LABELS).save(tmp_path / name, **options)
    whole = (tmp_path / name).read_bytes()
    for length in range(1, len(whole) - 16, 5):
        (tmp_path / name).write_bytes(whole[:length])
        assert "truncated or damaged" in refusal(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_photographs_stacks_and_folders_of_slices_are_refused(tmp_path):
    channels(*np.random.default_rng(0).integers(0, 256, (3, 80, 80))).save(tmp_path / "1.png")
    assert "grey-value" in refusal(tmp_path / "1.png")
    Image.fromarray(MASK).save(tmp_path / "2.tif", save_all=True, append_images=[Image.fromarray(MASK)])
    assert "stack of 2" in refusal(tmp_path / "2.tif")
    Image.fromarray(MASK).save(tmp_path / "3.png")
    assert "numbered pictures" in refusal(tmp_path)
