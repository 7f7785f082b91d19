"""Writing REG, in the layout that ARIA writes: an identity item for the fixed image, then the moving image's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, LinearTransform, Matrix, Provenance, Transform
from isowarp.geometry.poses import about
from isowarp.geometry.projection import Radiograph
from isowarp.io.dicom import decimal_strings, new_uid
from isowarp.io.rt.marking import save_marked
from isowarp.io.rt.objects import (
    UNREVIEWED,
    Review,
    Series,
    check_same_patient,
    dicom_code,
    identity_of,
    item,
    new_object,
    place_grid,
    reference,
    right_handed,
    slice_reference,
)

WHOLE_NODES = 2**21
"""A field of up to this many nodes (25 MB) is written as it is."""
MOST_NODES = 2**23
THINNING_TOLERANCE_MM = 0.1
_CHECKED_VOXELS = 100_000
_IDENTITY = ("125021", "Frame of Reference Identity")
_ALIGNMENT = ("125024", "Image Content-based Alignment")


def write_registration(
    transform: Transform,
    fixed: Series,
    moving: Series,
    path: str | Path,
    *,
    review: Review = UNREVIEWED,
    description: str = "Isowarp registration",
) -> tuple[str, ...]:
    """Write a linear transform as a Spatial Registration, or a field as a deformable one.

    Returns what the user should be told: that a large field was written on fewer nodes, and how closely they follow it.
    """
    target, source = identity_of(fixed, "A REG"), identity_of(moving, "A REG")
    check_same_patient(target, source, "A registration of two different patients is never exported as a REG.")
    linear = isinstance(transform, LinearTransform)
    sop_class = uid.SpatialRegistrationStorage if linear else uid.DeformableSpatialRegistrationStorage
    dataset = _new_registration(sop_class, target, [source])
    notes: tuple[str, ...] = ()
    if isinstance(transform, LinearTransform):
        moving_to_fixed = np.asarray(np.linalg.inv(transform.fixed_to_moving), dtype=np.float64)
        dataset.RegistrationSequence = [_rigid_item(target, np.eye(4)), _rigid_item(source, moving_to_fixed)]
    else:
        if transform.grid.frame_of_reference not in ("", target.frame_of_reference):
            raise InputError("The displacement field does not lie in the fixed image's frame of reference.")
        field, notes = _thinned(transform)
        deformed = _deformable_item(source, _ALIGNMENT)
        deformed.DeformableRegistrationGridSequence = [_grid_item(field)]
        dataset.DeformableRegistrationSequence = [_deformable_item(target, _IDENTITY), deformed]
    save_marked(dataset, path, review, description)
    return notes


def write_xray_registration(
    ct_to_xray: Matrix, ct: Series, xrays: Sequence[Radiograph], path: str | Path, *, review: Review = UNREVIEWED
) -> tuple[str, ...]:
    """Write a Spatial Registration in the CT's frame of reference, with an item for each frame of the X-rays.

    `ct_to_xray` ends in the space of the X-rays' cameras. An RT Image's own frame differs from that by where it puts
    the isocentre. Returns what the user should be told.
    """
    target = identity_of(ct, "A REG")
    sources = [xray.provenance for xray in xrays if xray.provenance and xray.provenance.slices]
    if len(sources) < len(xrays):
        raise InputError("A REG can only be written for X-rays that came from DICOM.")
    groups: dict[tuple[str, tuple[float, ...]], list[Provenance]] = {}
    unplaced = new_uid()
    for xray, source in zip(xrays, sources, strict=True):
        check_same_patient(target, source, "A registration of two different patients is never exported as a REG.")
        frame, offset = unplaced, np.zeros(3)
        if xray.setup and xray.own_isocentre_mm and source.frame_of_reference:
            frame, offset = source.frame_of_reference, np.subtract(xray.setup.isocentre_mm, xray.own_isocentre_mm)
        elif xray.setup and source.frame_of_reference == target.frame_of_reference:
            frame = source.frame_of_reference
        groups.setdefault((frame, tuple(offset.round(2))), []).append(source)
    if len({frame for frame, _ in groups}) < len(groups):
        raise InputError("The X-rays share a frame of reference, but put the isocentre at different places in it.")
    dataset = _new_registration(uid.SpatialRegistrationStorage, target, sources)
    dataset.RegistrationSequence = [_rigid_item(target, np.eye(4))]
    for (frame, shift), members in groups.items():
        images = tuple(part for member in members for part in member.slices)
        to_registered = np.asarray(np.linalg.inv(ct_to_xray) @ about(np.zeros(3), np.eye(3), shift), np.float64)
        listed = replace(members[0], frame_of_reference=frame, slices=images)
        dataset.RegistrationSequence.append(_rigid_item(listed, to_registered))
    save_marked(dataset, path, review, "Isowarp X-ray alignment")
    if any(frame == unplaced for frame, _ in groups):
        return ("The X-rays define no patient coordinates, so the REG gives them a new frame: the CT's, as set up.",)
    return ()


def _new_registration(sop_class: str, target: Provenance, sources: Sequence[Provenance]) -> Dataset:
    dataset = new_object(sop_class, "REG", target)
    dataset.ContentDate, dataset.ContentTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.ContentCreatorName, dataset.Laterality, dataset.DeviceSerialNumber = "", "", "0"
    _refer_to_series(dataset, target, sources)
    return dataset


def _refer_to_series(dataset: Dataset, target: Provenance, sources: Sequence[Provenance]) -> None:
    studies: dict[str, dict[str, dict[str, str]]] = {}
    for image in (target, *sources):
        instances = studies.setdefault(image.study_uid, {}).setdefault(image.series_uid, {})
        instances |= {part.sop_instance_uid: part.sop_class_uid for part in image.slices}
    others = []
    for study_uid, series in studies.items():
        listed = [
            item(
                SeriesInstanceUID=key, ReferencedInstanceSequence=[reference(kind, one) for one, kind in found.items()]
            )
            for key, found in series.items()
        ]
        if study_uid == target.study_uid:
            dataset.ReferencedSeriesSequence = listed
        else:
            others.append(item(StudyInstanceUID=study_uid, ReferencedSeriesSequence=listed))
    if others:
        dataset.StudiesContainingOtherReferencedInstancesSequence = others


def _matrix_item(matrix: Matrix) -> Dataset:
    linear = matrix[:3, :3]
    rigid = np.allclose(linear @ linear.T, np.eye(3), rtol=0, atol=1e-5) and np.linalg.det(linear) > 0
    return item(
        FrameOfReferenceTransformationMatrixType="RIGID" if rigid else "AFFINE",
        FrameOfReferenceTransformationMatrix=decimal_strings(matrix.round(12)),
    )


def _rigid_item(image: Provenance, to_registered: Matrix) -> Dataset:
    code = _IDENTITY if np.array_equal(to_registered, np.eye(4)) else _ALIGNMENT
    return item(
        FrameOfReferenceUID=image.frame_of_reference,
        ReferencedImageSequence=[slice_reference(part) for part in image.slices],
        MatrixRegistrationSequence=[
            item(MatrixSequence=[_matrix_item(to_registered)], RegistrationTypeCodeSequence=dicom_code(*code))
        ],
    )


def _deformable_item(image: Provenance, kind: tuple[str, str]) -> Dataset:
    return item(
        SourceFrameOfReferenceUID=image.frame_of_reference,
        ReferencedImageSequence=[slice_reference(part) for part in image.slices],
        PreDeformationMatrixRegistrationSequence=[_matrix_item(np.eye(4))],
        PostDeformationMatrixRegistrationSequence=[_matrix_item(np.eye(4))],
        RegistrationTypeCodeSequence=dicom_code(*kind),
    )


def _grid_item(field: DisplacementField) -> Dataset:
    vectors, grid = right_handed(field.displacement_mm, field.grid)
    entry = item(GridDimensions=list(grid.shape[::-1]), GridResolution=list(grid.spacing[::-1]))
    place_grid(entry, grid)
    entry.VectorGridData = np.asarray(vectors, dtype="<f4").tobytes()
    return entry


def _thinned(field: DisplacementField) -> tuple[DisplacementField, tuple[str, ...]]:
    """The coarsest lattice of the field's own voxels that follows it to the tolerance, or else the finest that fits."""
    grid = field.grid
    if grid.size <= WHOLE_NODES:
        return field, ()
    probes = np.random.default_rng(0).integers(0, grid.shape, (_CHECKED_VOXELS, 3)).T
    exact = field.displacement_mm[tuple(probes)]
    fitting = [
        strides
        for spacing_mm in (24, 16, 12, 8, 6, 5, 4, 3, 2.5, 2, 1.5, 1, 0.75, 0.5, 0)
        for strides in [tuple(max(int(spacing_mm / step + 0.05), 1) for step in grid.spacing)]
        if np.prod(np.ceil(np.divide(grid.shape, strides))) <= MOST_NODES
    ]
    choices = list(dict.fromkeys(fitting))
    fine = [strides for strides in choices if max(np.multiply(strides, grid.spacing)) <= max(4.2, *grid.spacing)]
    for strides in fine or choices[-1:]:
        thin = _every(field, strides)
        at = probes / np.array(strides)[:, None]
        read = [ndimage.map_coordinates(thin.displacement_mm[..., axis], at, order=1) for axis in range(3)]
        error_mm = float(np.nan_to_num(np.linalg.norm(np.transpose(read) - exact, axis=1)).max())
        if error_mm <= THINNING_TOLERANCE_MM:
            break
    if thin.grid.shape == grid.shape:
        return field, ()
    spacing = " × ".join(f"{step:.3g}" for step in thin.grid.spacing[::-1])
    return thin, (
        f"The REG holds the field every {spacing} mm; at sampled voxels it differs by up to {error_mm:.2f} mm.",
    )


def _every(field: DisplacementField, strides: tuple[int, ...]) -> DisplacementField:
    """Every n-th voxel. A last node beyond the field is extrapolated, so that the field's last voxel stays exact."""
    grid = field.grid
    nodes = [np.arange(0, size + stride - 1, stride) for size, stride in zip(grid.shape, strides, strict=True)]
    vectors = field.displacement_mm[
        np.ix_(*(np.minimum(at, size - 1) for at, size in zip(nodes, grid.shape, strict=True)))
    ]
    for axis, (at, size) in enumerate(zip(nodes, grid.shape, strict=True)):
        if at[-1] >= size:
            along = np.moveaxis(vectors, axis, 0)
            along[-1] = along[-2] + (along[-1] - along[-2]) * (strides[axis] / (size - 1 - at[-2]))
    spacing = np.multiply(strides, grid.spacing)
    return DisplacementField(
        vectors, Grid(vectors.shape[:3], spacing, grid.origin, grid.direction, grid.frame_of_reference)
    )
