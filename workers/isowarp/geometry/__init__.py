"""Space, images and transforms: DICOM patient space (LPS), in millimetres. Free of JAX."""

from isowarp.geometry.grid import Box, Grid, Matrix, Points, Shape, apply_matrix, frames_differ
from isowarp.geometry.image import AIR_HU, Image, Mask, Voxels
from isowarp.geometry.provenance import Provenance
from isowarp.geometry.transform import DisplacementField, Landmarks, LinearTransform, Transform

__all__ = [
    "AIR_HU",
    "Box",
    "DisplacementField",
    "Grid",
    "Image",
    "Landmarks",
    "LinearTransform",
    "Mask",
    "Matrix",
    "Points",
    "Provenance",
    "Shape",
    "Transform",
    "Voxels",
    "apply_matrix",
    "frames_differ",
]
