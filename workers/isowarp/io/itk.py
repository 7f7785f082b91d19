"""NIfTI, NRRD and MetaImage images and fields, and ITK transforms. The one module that imports SimpleITK.

ITK works in LPS like the rest of Isowarp, but orders axes (column, row, slice), the reverse of an array's.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, LinearTransform, Transform
from isowarp.io import limits, nifti, text_headers
from isowarp.io.reading import RESEARCH_SUFFIXES, is_research_file

TRANSFORM_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5")
_UNREADABLE = "The image file is truncated, damaged or not in the format that its name says, or lacks its data file"
Geometry = tuple[list[float], list[float], list[float]]
"""ITK's origin, spacing and direction."""


def read_image(path: str | Path, volume: int | str | None = None) -> Image:
    """Read a scalar image. A 2D file becomes one slice; `volume` (from 1) chooses among those of a 4D file."""
    voxels, grid = _read_scalars(Path(path))
    count = len(voxels)
    if str(1 if volume is None and count == 1 else volume) not in map(str, range(1, count + 1)):
        raise InputError(f"The file holds {count} volume{'s' * (count > 1)}; choose a volume from 1 to {count}.")
    return Image(voxels[int(volume or 1) - 1], grid)


def read_frames(path: Path) -> tuple[NDArray[np.float32], Grid, float, bool]:
    """A 4D file's volumes, their grid, the step between them, and whether the file says that it is in seconds."""
    voxels, grid = _read_scalars(path)
    if _is_nifti(path):
        return voxels, grid, *nifti.read_header(path).time_step
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    with _explained(_UNREADABLE):
        reader.ReadImageInformation()
    return voxels, grid, (*reader.GetSpacing(), 0.0, 0.0)[3], False


def write_frames(frames: NDArray[Any], grid: Grid, step_s: float, path: str | Path) -> None:
    """Write volumes of the grid's shape, in their own type, as one 4D file."""
    origin, spacing, direction = _geometry(grid, 3)
    axes = np.eye(4)
    axes[:3, :3] = np.reshape(direction, (3, 3))
    _write(frames, ([*origin, 0], [*spacing, step_s], axes.ravel().tolist()), Path(path))


def write_image(image: Image, path: str | Path, *, labels: bool = False) -> None:
    """Write float32 voxels, or with `labels` the smallest integer type that holds them."""
    voxels: NDArray[Any] = image.voxels
    if labels:
        low, high = voxels.min(), voxels.max()
        kinds = (np.uint8, np.uint16, np.int16, np.int32)
        kind = next((kind for kind in kinds if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max), np.int32)
        voxels = voxels.astype(kind)
        if not np.array_equal(voxels, image.voxels):
            raise InputError("A label map holds whole numbers, and this image does not.")
    write_array(voxels, image.grid, path)


def write_array(voxels: NDArray[Any], grid: Grid, path: str | Path, *, note: str = "") -> None:
    """Write an array of the grid's shape in its own type. Unlike an Image, it may hold infinities.

    A NIfTI file keeps the first 79 bytes of the `note`.
    """
    voxels = voxels[0] if grid.is_2d else voxels
    _write(voxels, _geometry(grid, voxels.ndim), Path(path), note)


def read_note(path: Path) -> str:
    return nifti.read_header(path).note if _is_nifti(path) else ""


def read_field(path: str | Path) -> DisplacementField:
    """Read an ITK displacement field. ITK turns the RAS vectors of a NIfTI displacement (intent 1006) into LPS."""
    vectors, grid, components = _read(Path(path))
    if components == 1 and len(vectors) in (2, 3):
        raise InputError(
            "The file stores its components as separate volumes, as FSL does, so their units and directions are "
            "unknown; convert it to an ITK displacement field."
        )
    if len(vectors) > 1 or not (components == 3 or (components == 2 and grid.is_2d)):
        raise InputError("The file is not a displacement field, which holds one vector for each voxel.")
    if components == 2:
        vectors = np.pad(vectors, [(0, 0)] * 4 + [(0, 1)])
    return _field(vectors[0], grid)


def write_field(field: DisplacementField, path: str | Path) -> None:
    """Write a float32 vector image with LPS components, as ITK, ANTs, elastix and 3D Slicer read it."""
    _write(*_as_stored(field), Path(path))


def read_transform(path: str | Path, grid: Grid | None = None) -> Transform:
    """Read an ITK transform or displacement field, which maps fixed points to moving points.

    B-spline and composite transforms that are not linear are sampled on `grid`, normally the fixed image's. Without
    one, they are sampled on their own domain.
    """
    path = Path(path)
    if is_research_file(path):
        return read_field(path)
    _require_file(path)
    with _explained("The file is not an ITK transform (.tfm, .txt, .mat or .h5) or displacement field"):
        if path.suffix in (".tfm", ".txt"):
            text_headers.check_transform(path)
        transform = sitk.ReadTransform(str(path))
        size = transform.GetDimension()
        if transform.IsLinear():
            # Mapping points folds in the centre of rotation, whatever the transform's parameters mean.
            origin, *ends = np.array([transform.TransformPoint(point) for point in np.eye(size + 1, size, -1).tolist()])
            matrix = np.eye(4)
            matrix[:size, :size], matrix[:size, 3] = np.transpose(ends - origin), origin
            return LinearTransform(matrix)
        grid = grid or _domain(transform)
        if size == 2 and not grid.is_2d:
            raise InputError("The transform is two-dimensional, and the image is not.")
        limits.check_voxels(grid.shape)
        geometry = _geometry(grid, size)
        field = sitk.TransformToDisplacementField(transform, sitk.sitkVectorFloat32, grid.shape[::-1][:size], *geometry)
    vectors = sitk.GetArrayFromImage(field).reshape(*grid.shape, size)
    return _field(np.pad(vectors, [(0, 0)] * 3 + [(0, 3 - size)]), grid)


def write_transform(transform: Transform, path: str | Path) -> None:
    """Write a linear transform as an ITK affine, or a field as an image or an ITK transform, by the name's ending."""
    path = Path(path)
    if isinstance(transform, DisplacementField) and is_research_file(path):
        return write_field(transform, path)
    if path.suffix not in TRANSFORM_SUFFIXES:
        raise InputError(f"The name of an ITK transform file ends in one of {', '.join(TRANSFORM_SUFFIXES)}.")
    with _explained("ITK cannot write the transform there"):
        if isinstance(transform, LinearTransform):
            matrix = transform.fixed_to_moving
            written: sitk.Transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
        else:
            field = sitk.Cast(_placed(*_as_stored(transform)), sitk.sitkVectorFloat64)
            written = sitk.DisplacementFieldTransform(field)
        path.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteTransform(written, str(path))
    return None


@contextmanager
def _explained(problem: str) -> Iterator[None]:
    """SimpleITK's own messages are many lines of C++ paths, and often give the reason as "Success"."""
    try:
        yield
    except (RuntimeError, UnicodeError) as error:  # the second when ITK's message quotes bytes that are no text
        if "orthonormal" in str(error):
            raise InputError("The image's axes are not perpendicular; resample it onto a rectangular grid.") from error
        raise InputError(f"{problem}.") from error
    except OSError as error:
        raise InputError(f"The file cannot be used: {error.strerror}.") from error


def _field(vectors: NDArray[np.float32], grid: Grid) -> DisplacementField:
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        vectors[~np.isfinite(vectors).all(-1)] = np.nan  # undefined there, as in a REG
    return DisplacementField(vectors, grid)


def _is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")


def _read_scalars(path: Path) -> tuple[NDArray[np.float32], Grid]:
    voxels, grid, components = _read(path)
    if components > 1:
        raise InputError(f"The file holds {components} values for each voxel, so it is a field or a colour image.")
    return voxels[..., 0], grid


def _read(path: Path) -> tuple[NDArray[np.float32], Grid, int]:
    """The values with shape (volumes, *grid.shape, components), the grid, and the number of components."""
    _require_file(path)
    with _explained(_UNREADABLE):
        values, grid = _read_nifti(path) if _is_nifti(path) else _read_nrrd_or_metaimage(path)
    return values, grid, values.shape[-1]


def _read_nifti(path: Path) -> tuple[NDArray[np.float32], Grid]:
    values, header = nifti.read(path)
    with TemporaryDirectory(prefix="isowarp-") as folder:
        Path(folder, "voxel.nii").write_bytes(header.of_one_voxel())
        return values, replace(_grid_of(sitk.ReadImage(Path(folder, "voxel.nii"))), shape=values.shape[1:4])


def _read_nrrd_or_metaimage(path: Path) -> tuple[NDArray[np.float32], Grid]:
    stored_bytes, reader = text_headers.check_header(path), sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if text_headers.is_nrrd(path) else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    limits.check_voxels(reader.GetSize())
    count = prod(reader.GetSize()) * reader.GetNumberOfComponents()
    limits.check_file_bytes(4 * count)
    if count > nifti.BEST_DEFLATION * stored_bytes:
        raise InputError(f"{_UNREADABLE}.")
    image = reader.Execute()
    if "complex" in image.GetPixelIDTypeAsString():
        raise InputError(nifti.COMPLEX_NUMBERS)
    grid, values = _grid_of(image), np.array(sitk.GetArrayViewFromImage(image), np.float32)
    return values.reshape(-1, *grid.shape, image.GetNumberOfComponentsPerPixel()), grid


def _grid_of(image: sitk.Image) -> Grid:
    rank = image.GetDimension()
    size = min(rank, 3)
    shape, spacing, origin, axes = np.ones(3), np.ones(3), np.zeros(3), np.eye(3)
    shape[:size], spacing[:size], origin[:size] = (
        values[:size] for values in (image.GetSize(), image.GetSpacing(), image.GetOrigin())
    )
    axes[:size, :size] = np.reshape(image.GetDirection(), (rank, rank))[:size, :size]
    return Grid(shape[::-1], spacing[::-1], origin, axes.T[::-1])


def _geometry(grid: Grid, size: int) -> Geometry:
    """In `size` dimensions."""
    axes = np.transpose(grid.direction[::-1])[:size, :size]
    return list(grid.origin[:size]), list(grid.spacing[::-1][:size]), axes.ravel().tolist()


def _placed(values: NDArray[Any], geometry: Geometry) -> sitk.Image:
    """An axis beyond the geometry's holds a vector's components."""
    origin, spacing, direction = geometry
    image = sitk.GetImageFromArray(values, isVector=values.ndim > len(origin))
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def _as_stored(field: DisplacementField) -> tuple[NDArray[np.float32], Geometry]:
    vectors = field.displacement_mm
    if field.grid.is_2d and not (np.abs(vectors[..., 2]) > 1e-6).any():
        vectors = vectors[0, ..., :2]
    return vectors, _geometry(field.grid, vectors.ndim - 1)


def _domain(transform: sitk.Transform) -> Grid:
    """A grid that resolves a non-linear transform: its field's own, or eight samples a B-spline cell."""
    transform = transform.Downcast()
    if isinstance(transform, sitk.CompositeTransform):
        transform.FlattenTransform()
        # The last of a composite is applied first, so only its domain lies in the fixed image.
        return _domain(transform.GetBackTransform())
    if isinstance(transform, sitk.DisplacementFieldTransform):
        return _grid_of(transform.GetDisplacementField())
    if not isinstance(transform, sitk.BSplineTransform):
        raise InputError("The transform does not say which region it covers, so it needs the fixed image.")
    steps = 8 * np.array(transform.GetTransformDomainMeshSize())
    limits.check_voxels((steps + 1).tolist())
    domain = sitk.Image((steps + 1).tolist(), sitk.sitkUInt8)
    domain.SetOrigin(transform.GetTransformDomainOrigin())
    domain.SetSpacing((transform.GetTransformDomainPhysicalDimensions() / steps).tolist())
    domain.SetDirection(transform.GetTransformDomainDirection())
    return _grid_of(domain)


def _write(values: NDArray[Any], geometry: Geometry, path: Path, note: str = "") -> None:
    if not path.name.endswith(RESEARCH_SUFFIXES):
        raise InputError(f"The name of an image file ends in one of {', '.join(RESEARCH_SUFFIXES)}.")
    with _explained("ITK cannot write the image there"):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written beside its destination and then moved, so that a failure leaves no half of a file.
        with TemporaryDirectory(prefix=".isowarp-", dir=path.parent) as folder:
            if _is_nifti(path):
                _write_nifti(values, geometry, Path(folder, path.name), note)
            else:
                sitk.WriteImage(_placed(values, geometry), Path(folder, path.name))
            for written in Path(folder).iterdir():
                shutil.move(written, path.with_name(written.name))


def _write_nifti(values: NDArray[Any], geometry: Geometry, path: Path, note: str) -> None:
    rank = len(geometry[0])
    with TemporaryDirectory(prefix="isowarp-") as folder:
        sitk.WriteImage(_placed(values[(slice(2),) * rank], geometry), Path(folder, "small.nii"))
        small_file = Path(folder, "small.nii").read_bytes()
    nifti.write(values if values.ndim > rank else values[..., None], values.shape[:rank][::-1], small_file, path, note)
