"""Reading REG. A rigid one maps source to registered; a deformable one maps registered to source."""

from functools import reduce
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, LinearTransform, Matrix, Transform, apply_matrix
from isowarp.io.dicom import read_provenance
from isowarp.io.dicom.values import items, numbers, text
from isowarp.io.rt.objects import Series, axes_from, opened
from isowarp.io.rt.reg_roles import RegItem, RegSummary, Role, assign_roles


def summarise_registration(path: str | Path) -> RegSummary:
    """Which frames, series and images a REG joins."""
    with opened(path, "REG") as dataset:
        return _summarise(dataset)


def read_registration(path: str | Path, fixed: Series, moving: Series, *, source: Role | None = None) -> Transform:
    """The REG's transform from `fixed` to `moving`, whichever of them the file calls registered.

    Roles come from the frames of reference, or within one frame from the referenced images. If neither tells, `source`
    must name the image that the REG moves. Images that carry no identity take the roles that the file gives.
    """
    with opened(path, "REG") as dataset:
        summary = _summarise(dataset)
        # Names are not compared: some writers copy them into a character set that garbles them.
        owners = {image.provenance.patient_id for image in (fixed, moving) if image.provenance} - {""}
        if summary.provenance.patient_id and owners - {summary.provenance.patient_id}:
            raise InputError("The REG belongs to another patient.")
        to_fixed, to_moving = (
            LinearTransform() if item is None else _registered_to_source(dataset, summary.items.index(item))
            for item in assign_roles(summary, fixed, moving, source)
        )
    if isinstance(to_fixed, DisplacementField):
        raise InputError("The deformable REG runs the other way; swap the fixed and the moving image.")
    if isinstance(to_moving, LinearTransform):
        return LinearTransform(to_moving.fixed_to_moving @ np.linalg.inv(to_fixed.fixed_to_moving))
    if not np.allclose(to_fixed.fixed_to_moving, np.eye(4), atol=1e-6):
        raise InputError("The deformable REG starts from a third image, not from the fixed one.")
    return to_moving


def _entries(dataset: Dataset) -> list[Dataset]:
    return items(dataset, "RegistrationSequence") or items(dataset, "DeformableRegistrationSequence")


def _summarise(dataset: Dataset) -> RegSummary:
    if not _entries(dataset):
        raise InputError("The REG file holds no registration.")
    found = []
    for entry in _entries(dataset):
        deformable = bool(items(entry, "DeformableRegistrationGridSequence"))
        images = frozenset(
            (text(image, "ReferencedSOPInstanceUID"), None if frame is None else int(frame))
            for image in items(entry, "ReferencedImageSequence")
            for frame in numbers(image, "ReferencedFrameNumber") or [None]
        )
        frame = text(entry, "FrameOfReferenceUID") or text(entry, "SourceFrameOfReferenceUID")
        identity = not deformable and np.allclose(_linear_to_source(entry), np.eye(4), rtol=0, atol=1e-6)
        found.append(RegItem(frame, images, identity, deformable))
    studies = [dataset, *items(dataset, "StudiesContainingOtherReferencedInstancesSequence")]
    series = [text(item, "SeriesInstanceUID") for study in studies for item in items(study, "ReferencedSeriesSequence")]
    provenance = read_provenance(dataset)
    label = text(dataset, "ContentDescription") or provenance.series_description or text(dataset, "ContentLabel")
    return RegSummary(label, provenance.frame_of_reference, tuple(found), tuple(dict.fromkeys(series)), provenance)


def _product(entries: list[Dataset]) -> Matrix:
    """The first matrix is applied first, and none at all is the identity."""
    stated = [numbers(entry, "FrameOfReferenceTransformationMatrix") for entry in entries]
    if any(len(values) != 16 for values in stated):
        raise InputError("The REG file is damaged: a matrix does not have 16 numbers.")
    matrices = [LinearTransform(np.reshape(values, (4, 4))).fixed_to_moving for values in stated]
    return reduce(lambda done, following: following @ done, matrices, np.eye(4))


def _pre_and_post(entry: Dataset) -> tuple[Matrix, Matrix]:
    pre, post = (_product(items(entry, f"{when}DeformationMatrixRegistrationSequence")) for when in ("Pre", "Post"))
    return pre, post


def _linear_to_source(entry: Dataset) -> Matrix:
    if "SourceFrameOfReferenceUID" in entry:
        pre, post = _pre_and_post(entry)
        return post @ pre
    registrations = items(entry, "MatrixRegistrationSequence")
    if len(registrations) != 1 or not items(registrations[0], "MatrixSequence"):
        raise InputError("The REG file is damaged: one of its items does not hold exactly one list of matrices.")
    return np.asarray(np.linalg.inv(_product(items(registrations[0], "MatrixSequence"))), dtype=np.float64)


def _registered_to_source(dataset: Dataset, position: int) -> Transform:
    entry = _entries(dataset)[position]
    grids = items(entry, "DeformableRegistrationGridSequence")
    if not grids:
        return LinearTransform(_linear_to_source(entry))
    shape, spacing, origin = (
        numbers(grids[0], key) for key in ("GridDimensions", "GridResolution", "ImagePositionPatient")
    )
    stored = grids[0].get("VectorGridData") or b""
    if not len(shape) == len(spacing) == len(origin) == 3 or len(stored) != 12 * np.prod(shape):
        raise InputError("The REG file is damaged: its deformation grid is not the size that it states.")
    axes = axes_from(numbers(grids[0], "ImageOrientationPatient"))
    grid = Grid(shape[::-1], spacing[::-1], origin, axes, text(dataset, "FrameOfReferenceUID"))
    order = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
    vectors = np.frombuffer(stored, f"{order}f4").reshape(*grid.shape, 3).astype(np.float32)
    pre, post = _pre_and_post(entry)
    if not (np.array_equal(pre, np.eye(4)) and np.array_equal(post, np.eye(4))):
        # Both matrices are affine, so folding them in at the nodes leaves the interpolation between nodes exact.
        for index, plane in enumerate(vectors):
            nodes = grid.cropped(np.s_[index : index + 1, :, :]).points()[0]
            plane[:] = apply_matrix(post, apply_matrix(pre, nodes) + plane) - nodes
    vectors[np.isinf(vectors)] = np.nan
    return DisplacementField(vectors, grid)
