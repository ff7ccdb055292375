"""Packages that desktop Slicer does not bundle."""

from importlib.util import find_spec

from segment_comparison.errors import MissingPackageError


def require(feature: str, *packages: str) -> None:
    """Raise `MissingPackageError` unless every package, named as it is imported, is installed."""
    missing = tuple(package for package in packages if find_spec(package) is None)
    if missing:
        raise MissingPackageError(feature, missing)
