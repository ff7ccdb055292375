"""Names for Slicer's objects, which come without type information."""

from typing import Any

Node = Any
"""A `vtkMRMLNode`."""
Scene = Any
"""A `vtkMRMLScene`."""
VtkObject = Any
