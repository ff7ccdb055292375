"""One module per file format. A module is imported only when a file needs it."""

# Each of these modules has `open_image(path) -> Image`.
IMAGE_FORMATS = {
    **dict.fromkeys((".nii", ".nii.gz", ".hdr", ".hdr.gz"), "nifti"),
    **dict.fromkeys((".nrrd", ".nhdr", ".seg.nrrd", ".seg.nhdr"), "nrrd"),
    **dict.fromkeys((".mha", ".mhd"), "metaimage"),
    **dict.fromkeys((".gipl", ".gipl.gz"), "gipl"),
    **dict.fromkeys((".mgz", ".mgh"), "mgh"),
}
FORMATS = {
    **IMAGE_FORMATS,
    **dict.fromkeys((".seg.vtm", ".vtm"), "seg_vtm"),
    ".dcm": "dicom",
    **dict.fromkeys((".stl", ".ply", ".obj", ".vtk", ".vtp", ".vtu"), "mesh"),
    **dict.fromkeys((".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg"), "picture"),
}


def split_extension(name: str) -> tuple[str, str] | None:
    """A file name's stem and its segmentation extension in lower case, or None if it has no known one."""
    for extension in sorted(FORMATS, key=len, reverse=True):
        if len(name) > len(extension) and name[-len(extension) :].lower() == extension:
            return name[: -len(extension)], extension
    return None
