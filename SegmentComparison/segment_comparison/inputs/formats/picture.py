"""2D masks in PNG and TIFF."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.voxels.encoding import blocks_of
from segment_comparison.inputs.arrays import checked_lengths
from segment_comparison.inputs.formats.quiet import without_warnings
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.image import Image, grid_from_header


def open_picture(path: Path, pixel_size: float | Sequence[float] | None) -> Image:
    """A resolution in the file is ignored: it is nearly always a screen's or a printer's."""
    width_mm, height_mm = checked_lengths(1 if pixel_size is None else pixel_size, 2, "pixel size")
    pixels = _read_pixels(path)
    grid = grid_from_header(pixels.shape[::-1], LPS_TO_RAS @ np.diag([width_mm, height_mm, 1, 1]), path)
    return Image(path, grid, lambda: blocks_of(pixels[None]), calibrated=pixel_size is not None)


def _read_pixels(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file, without_warnings():
            warnings.filterwarnings("error", "Corrupt EXIF data|Truncated File Read")  # a TIFF's directory is cut
            PIL.Image.open(file, formats=("PNG", "TIFF")).verify()
            picture = PIL.Image.open(file, formats=("PNG", "TIFF"))
            _check_kind(picture, path)
            return _labels(picture)
    except InputError:
        raise
    except PIL.Image.DecompressionBombError:
        limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{path} is past the limit of {limit:,} pixels for a picture: crop it.") from None
    except PIL.UnidentifiedImageError:
        raise damaged(path, "it is not a PNG or TIFF picture of a known kind") from None
    except UserWarning:
        raise damaged(path, "it ends too early") from None
    except (OSError, SyntaxError, ValueError, TypeError, EOFError) as error:
        raise damaged(path, error) from None


def _check_kind(picture: Any, path: Path) -> None:
    if (pages := getattr(picture, "n_frames", 1)) > 1:
        raise InputError(f"{path} is a stack of {pages} pictures without a slice spacing: save it as NIfTI or NRRD.")
    if len(picture.getbands()) > 1 and any(";16" in str(tile[3]) for tile in picture.tile):
        raise InputError(f"{path} has several 16-bit channels, which cannot be read exactly: save it with one.")


def _labels(picture: Any) -> NDArray[Any]:
    """Grey levels and palette indices are labels. So are colours, as 0xRRGGBB, with black as the background."""
    if picture.mode == "1":
        return np.asarray(picture.convert("L"), bool)
    if len(picture.getbands()) == 1 and not _has_shuffled_palette(picture):
        return np.asarray(picture)
    red, green, blue, alpha = np.moveaxis(np.asarray(picture.convert("RGBA")), -1, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    labels = red if is_grey else red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if alpha.min() < alpha.max():
        is_stencil = labels.min() == labels.max()
        labels = alpha if is_stencil else labels * (alpha > 0)
    is_one_colour = not is_grey and ((labels == 0) | (labels == labels.max())).all()
    return np.asarray(labels != 0 if is_one_colour else labels)


def _has_shuffled_palette(picture: Any) -> bool:
    """Whether the background has an index other than 0, as happens when an optimiser makes the palette."""
    if picture.mode != "P":
        return False
    palette = picture.getpalette()
    black = [index for _, index in picture.getcolors() if not any(palette[3 * index : 3 * index + 3])]
    return bool(black) and any(palette[:3])
