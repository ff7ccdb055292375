"""2D masks in PNG, TIFF, BMP, GIF and JPEG. A colour is one label, whether stored as RGB, RGBA or in a palette."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.voxels.encoding import BLOCK_VOXELS
from segment_comparison.inputs.colours import TRANSPARENT, colour_label, is_colour, label_title, rgb_of
from segment_comparison.inputs.formats.streams import damaged, without_warnings
from segment_comparison.inputs.image import Image, grid_from_header
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.values import Blocks, NotLabelsError, threshold_note

_KINDS = ("PNG", "TIFF", "BMP", "GIF", "JPEG")
_EXIF_ORIENTATION = 0x0112
_MOST_COLOURS = 1 << 16
_FRINGE_SHARE = 0.05

Pixel = tuple[int, int]
"""A colour as 0xRRGGBB, and its opacity from 0 to 255."""


def read_picture(path: Path, options: ReadOptions) -> Segmentation:
    """A resolution in the file is ignored: it is nearly always a screen's or a printer's."""
    picture = _loaded(path)
    grid, is_lossy = grid_from_header(picture.size, LPS_TO_RAS, path), picture.format in ("JPEG", "MPO")

    def read(blocks: Blocks, reading: ReadOptions, is_lossy: bool = is_lossy) -> Segmentation:
        image = Image(path, grid, blocks, has_voxel_size=False, is_located=False, is_lossy=is_lossy)
        return image.segmentation(reading)

    if (
        picture.mode in ("I", "F")
        or ";" in picture.mode
        or (picture.mode == "L" and "transparency" not in picture.info)
    ):
        return read(_stored(picture), options)
    if picture.mode == "1":  # white is stored as 1, but the user may call it 255, as in any other picture
        white = 255 if 255 in {*options.named_values, options.background_label} else 1
        return read(_mapped(picture, {(0, 255): 0, (0xFFFFFF, 255): white}), options)
    counts = _pixel_counts(picture, path)
    if picture.mode == "P" and (by_index := _options_for_indices(picture, counts, options)):
        return read(_stored(picture), by_index)
    labels = _labels(counts, path, options)
    if not any(label > 255 and label != TRANSPARENT for label in labels.values()):
        return read(_mapped(picture, labels), options)
    sharp = replace(options, threshold=None)
    try:
        return _coloured(read(_mapped(picture, labels), sharp))
    except NotLabelsError:
        if options.threshold is None or options.threshold <= 1:
            raise
    cut = _coloured(read(_mapped(picture, _two_colours(counts, path, options.threshold)), sharp, False))
    return replace(cut, notes=(threshold_note(path.name, options.threshold),))


def grey_values(path: Path) -> NDArray[Any]:
    """Those of a photograph or a scan, as [row, column]."""
    picture = _loaded(path)
    return np.array(picture if picture.mode in ("I", "F") or ";" in picture.mode else picture.convert("L"), np.float32)


def _loaded(path: Path) -> Any:
    with path.open("rb") as file, without_warnings():
        warnings.filterwarnings("error", "Corrupt EXIF data|Truncated File Read")  # a TIFF's directory is cut
        try:
            PIL.Image.open(file, formats=_KINDS).verify()
            picture = PIL.Image.open(file, formats=_KINDS)
            _check_kind(picture, path)
            picture.load()
        except InputError:
            raise
        except PIL.Image.DecompressionBombError:
            limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
            raise InputError(f"{path} is past the limit of {limit:,} pixels for a picture: crop it.") from None
        except PIL.UnidentifiedImageError:
            raise damaged(path, f"it is not a picture of a known kind: {', '.join(_KINDS)}") from None
        except UserWarning:
            raise damaged(path, "it ends too early") from None
        except Exception as error:  # each of Pillow's decoders has errors of its own
            raise damaged(path, str(error) or "its header is impossible") from None
    return picture


def _check_kind(picture: Any, path: Path) -> None:
    grid_from_header(picture.size, LPS_TO_RAS, path)
    if (pages := getattr(picture, "n_frames", 1)) > 1:
        raise InputError(f"{path} is a stack of {pages} pictures without a slice spacing: save it as NIfTI or NRRD.")
    if len(picture.getbands()) > 1 and any(";16" in str(tile[3]) for tile in picture.tile):
        raise InputError(f"{path} has several 16-bit channels, which cannot be read exactly: save it with one.")
    if picture.mode == "LAB":
        raise InputError(f"{path} has Lab colours: save it with RGB colours or grey levels.")
    if picture.format == "JPEG" and picture.getexif().get(_EXIF_ORIENTATION, 1) > 1:
        raise InputError(f"{path} has an EXIF orientation, so only some programs show it turned: save it as PNG.")


def _strips(picture: Any) -> Iterator[Any]:
    """Converting a large picture as a whole would take several times its memory."""
    width, height = picture.size
    rows = max(1, BLOCK_VOXELS // width)
    return (picture.crop((0, top, width, min(height, top + rows))) for top in range(0, height, rows))


def _stored(picture: Any) -> Blocks:
    return lambda: (np.asarray(strip).ravel() for strip in _strips(picture))


def _mapped(picture: Any, labels: Mapping[Pixel, int]) -> Blocks:
    pixels = sorted(labels)
    keys, values = np.array([rgb << 8 | alpha for rgb, alpha in pixels]), np.array([labels[each] for each in pixels])

    def blocks() -> Iterator[NDArray[Any]]:
        for strip in _strips(picture):
            packed = np.frombuffer(strip.convert("RGBA").tobytes(), ">u4")
            starts = np.flatnonzero(np.concatenate([[True], packed[1:] != packed[:-1]]))
            yield values[keys.searchsorted(packed[starts])].repeat(np.diff(starts, append=len(packed)))

    return blocks


def _pixel_counts(picture: Any, path: Path) -> Counter[Pixel]:
    counts: Counter[Pixel] = Counter()
    for strip in _strips(picture):
        try:
            found = strip.convert("RGBA").getcolors(_MOST_COLOURS)
        except (ValueError, TypeError) as error:
            raise damaged(path, error) from None
        counts.update({(red << 16 | green << 8 | blue, alpha): n for n, (red, green, blue, alpha) in found or ()})
        if found is None or len(counts) > _MOST_COLOURS:
            raise InputError(f"{path} looks like a photograph or a grey-value image: give its segmentation instead.")
    return counts


def _options_for_indices(picture: Any, counts: Counter[Pixel], options: ReadOptions) -> ReadOptions | None:
    """How to read a palette's indices as the labels, if the user names them or the colours cannot tell them apart."""
    indices = {index for _, index in picture.getcolors()}
    colours = {colour_label(rgb) for rgb, _ in counts}
    palette = bytes(picture.getpalette() or ())
    index_of = {colour_label(int.from_bytes(palette[3 * index : 3 * index + 3])): index for index in sorted(indices)}
    named = options.named_values - {0}
    names_colours = named & colours or any(value > 255 for value in named)
    is_shuffled = index_of.get(0, 0) != 0  # as when an optimiser made the palette
    is_named = named and not names_colours and not is_shuffled and any(map(is_colour, colours))
    if not is_named and len(counts) == len(indices):
        return None
    background = options.background_label
    return replace(options, background=index_of.get(background, background) if background else background)


def _labels(counts: Counter[Pixel], path: Path, options: ReadOptions) -> dict[Pixel, int]:
    colours, opacities = {rgb for rgb, alpha in counts if alpha}, {alpha for _, alpha in counts}
    background, named = options.background_label, options.named_values
    if len(colours) == 1 and len(opacities - {0}) > 1:  # one colour that fades out, as at a smoothed edge
        return {pixel: pixel[1] for pixel in counts}
    # 0x0000FF is blue only in a table that gives other colours as numbers too.
    numbered = named - {*map(colour_label, colours)} if any(255 < value <= 0xFFFFFF for value in named) else set()
    labels = {(rgb, alpha): rgb if rgb in numbered else colour_label(rgb) for rgb, alpha in counts}
    if 0 not in opacities or (not colours and len(counts) > 1):  # some programs leave the fourth channel at 0
        return labels
    if colours == {0} and not background and 0 not in named:  # a black stencil
        return {pixel: 255 * bool(pixel[1]) for pixel in counts}
    if background is None and 0 not in named and 0 in colours:
        raise InputError(
            f"{path} has both black and transparent pixels: give --background transparent (background=) if black is a "
            "structure, or --background black if it is not."
        )
    clear = background if background is not None else TRANSPARENT if 0 in named else 0
    return {pixel: label if pixel[1] else clear for pixel, label in labels.items()}


def _two_colours(counts: Counter[Pixel], path: Path, threshold: float) -> dict[Pixel, int]:
    """A blurred mask in one colour: each pixel goes to the background or to that colour, with every channel cut."""
    channels = {pixel: np.array(list(pixel[0].to_bytes(3))) * bool(pixel[1]) for pixel in counts}
    pure: Counter[tuple[int, ...]] = Counter()
    for pixel, count in counts.items():
        pure[tuple(np.where(channels[pixel] >= threshold, 255, 0).tolist())] += count
    (first, _), (second, second_count) = [*pure.most_common(2), *pure.most_common(1)][:2]
    dark, bright = sorted((first, second), key=sum)
    if pure.total() - pure[first] - second_count > _FRINGE_SHARE * second_count or np.greater(dark, bright).any():
        found = ", ".join(label_title(colour_label(int.from_bytes(bytes(each)))) for each, _ in pure.most_common(4))
        raise InputError(
            f"{path} blends several colours ({found}), which a threshold cannot tell apart: save the mask as PNG, "
            "without smoothing."
        )
    differs = np.not_equal(dark, bright) | (dark == bright)
    return {
        pixel: colour_label(int.from_bytes(bytes(bright if values[differs].mean() >= threshold else dark)))
        for pixel, values in channels.items()
    }


def _coloured(segmentation: Segmentation) -> Segmentation:
    segments = []
    for segment in segmentation.segments:
        red, green, blue = rgb_of(segment.label).to_bytes(3) if segment.label and is_colour(segment.label) else bytes(3)
        segments.append(replace(segment, color=(red / 255, green / 255, blue / 255) if red or green or blue else None))
    return replace(segmentation, segments=tuple(segments))
