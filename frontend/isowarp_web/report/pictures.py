"""A result's pictures: three planes through its scene, with its error map, contours or dose."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
from plotly.colors import diverging, sequential
from skimage.measure import points_in_poly
from skimage.segmentation import find_boundaries

from isowarp.geometry import Voxels
from isowarp_platform import viewing
from isowarp_platform.viewing.doses import sample_dose
from isowarp_platform.viewing.manifests import Manifest
from isowarp_web.wording import dose_quantity, position_in_words

Pixels = NDArray[np.floating[Any]]
RISING = np.array([ImageColor.getrgb(colour) for colour in sequential.Viridis]) / 255
DIVERGING = np.array([ImageColor.getrgb(colour) for colour in diverging.PuOr_r]) / 255
"""Neither relies on telling red from green."""
OPACITY = 0.6
LONGEST_PX = 640
MARGIN_PX = 36
LEAST_DOSE_SHARE = 0.1
HATCH_PX = 9


@dataclass(frozen=True)
class Scale:
    colours: Pixels
    limits: Sequence[float]
    unit: str = ""
    tolerance: float | None = None

    def paint(self, values: NDArray[Any]) -> Pixels:
        stops = np.linspace(self.limits[0], self.limits[1], len(self.colours))
        return np.stack([np.interp(values, stops, channel) for channel in self.colours.T], axis=-1)


@dataclass(frozen=True)
class Pane:
    image: Image.Image
    """Its pixels are square."""
    name: str
    edges: dict[str, str]


@dataclass(frozen=True)
class Strip:
    title: str
    caption: str
    panes: list[Pane]
    scale: Scale | None = None
    legend: Sequence[tuple[str, str]] = ()
    """Names with their colours."""


@dataclass(frozen=True)
class Cut:
    """One plane of a scene, enlarged to square pixels by repeating voxels."""

    folder: Path
    scene: Manifest
    axis: int
    place: NDArray[np.int_]
    """The voxel that all three planes pass through."""

    @property
    def index(self) -> int:
        return int(self.place[self.axis])

    def enlarged(self, plane: NDArray[Any]) -> NDArray[Any]:
        extent_mm = np.delete(np.multiply(self.scene["shape"], self.scene["spacing_mm"]), self.axis)
        counts = np.maximum(np.rint(extent_mm * LONGEST_PX / extent_mm.max()).astype(int), 1)
        rows, columns = (
            ((np.arange(n) + 0.5) * size / n).astype(int) for n, size in zip(counts, plane.shape, strict=True)
        )
        return np.asarray(plane[np.ix_(rows, columns)])

    def values(self, channel: str) -> Voxels:
        return self.enlarged(viewing.read_plane(self.folder, channel, self.axis, self.index))

    def grey(self, channel: str) -> Pixels:
        window = next(image["window"] for image in self.scene["images"] if image["name"] == channel)
        shades = np.nan_to_num((self.values(channel) - window["level"]) / window["width"] + 0.5)
        return np.repeat(np.clip(shades, 0, 1)[..., None], 3, axis=-1)

    def pane(self, pixels: Pixels, *, marked: bool = False) -> Pane:
        """With `marked`, four ticks point at the place."""
        plane = self.scene["planes"][self.axis]
        picture = Image.fromarray(np.rint(255 * pixels).astype(np.uint8))
        y, x = (np.delete((self.place + 0.5) / self.scene["shape"], self.axis) * pixels.shape[:2]).tolist()
        # Where the fixed image shows anything, since a small field of view would be lost in its empty grid.
        shown = np.vstack([np.argwhere(self.grey("fixed")[..., 0] > 0.1), (y, x)])
        (top, left), (bottom, right) = shown.min(axis=0) - MARGIN_PX, shown.max(axis=0) + MARGIN_PX
        pen, (near, far) = ImageDraw.Draw(picture), np.multiply((0.03, 0.07), max(bottom - top, right - left))
        for across, down in ((1, 0), (-1, 0), (0, 1), (0, -1)) if marked else ():
            ends = (x + near * across, y + near * down, x + far * across, y + far * down)
            for colour, width in (("black", 4), ("white", 2)):
                pen.line(ends, colour, width)
        box = (max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height))
        return Pane(picture.crop(box), plane["name"], plane["labels"])


def strips(scene_folder: Path, own_folder: Path, left_out: Sequence[str] = ()) -> Iterator[Strip]:
    """`own_folder` holds the result's contours or dose, if it has any, and may be the scene's."""
    if not (scene := viewing.read_manifest(scene_folder)):
        return
    dose, structures = viewing.read_dose_summary(own_folder), viewing.read_structure_list(own_folder) or []
    shown = [one for one in structures if one["name"] not in left_out and one["volume_cc"]]
    maps = scene["heat_maps"] if own_folder == scene_folder else []
    to_patient = np.array(scene["index_to_patient"])
    place, why = np.array(scene["start"]), "the middle of the scan"
    if dose:
        place, why = _to_index(scene, dose["hottest_mm"]), "the hottest point"
    elif shown:
        closest = min(shown, key=lambda one: (one["type"] not in ("GTV", "CTV", "PTV"), one["volume_cc"]))
        place, why = _to_index(scene, closest["centre_mm"]), closest["name"]
    elif maps and maps[0]["places"]:
        place, why = np.array(maps[0]["places"][0]), f"the worst place of the map “{maps[0]['label']}”"
    place = np.clip(np.rint(place).astype(int), 0, np.subtract(scene["shape"], 1))
    through = f"Through {why}, at LPS {position_in_words((to_patient @ [*place, 1])[:3])}."
    cuts = [Cut(scene_folder, scene, axis, place) for axis in range(3) if min(np.delete(scene["shape"], axis)) > 1]
    if dose:
        scale = Scale(RISING, (0, dose["max"] or 1), dose["unit"])
        doses = [cut.enlarged(sample_dose(own_folder, dose, scene, cut.axis, cut.index)) for cut in cuts]
        # As in a heat map, what is infinite is hatched and what is not a number has no colour.
        least = LEAST_DOSE_SHARE * scale.limits[1]
        doses = [np.select([np.isnan(gy), gy < least], [np.inf, np.nan], gy) for gy in doses]
        panes = [cut.pane(_washed(cut, values, scale)) for cut, values in zip(cuts, doses, strict=True)]
        key = f"Below {LEAST_DOSE_SHARE:.0%} of its dose there is no colour. Where it is hatched, the dose is unknown."
        yield Strip(dose_quantity(dose["dose_type"]), f"{through} {key}", panes, scale)
    elif shown:
        shapes = json.loads(viewing.contours_path(own_folder).read_bytes())["structures"]
        panes = [cut.pane(_outlined(cut, [(shapes[one["index"]], one["colour"]) for one in shown])) for cut in cuts]
        note = " Structures that were not accepted are left out." if left_out else ""
        yield Strip("Contours", through + note, panes, legend=[(one["name"], one["colour"]) for one in shown])
    elif "warped" in (image["name"] for image in scene["images"]):
        key = "The fixed image is blue and the moving one orange; where they agree they are grey."
        yield Strip("Before", f"{through} {key}", [cut.pane(_fused(cut, "before")) for cut in cuts])
        yield Strip("After", "", [cut.pane(_fused(cut, "warped")) for cut in cuts])
    else:
        yield Strip("Image", through, [cut.pane(cut.grey("fixed")) for cut in cuts])
    for shown_map in maps[:1]:
        colours = {"high": RISING, "low": RISING[::-1], "both": DIVERGING}[shown_map["worst"]]
        scale = Scale(colours, shown_map["limits"], shown_map["unit"], shown_map.get("tolerance"))
        panes = [cut.pane(_washed(cut, cut.values(shown_map["name"]), scale), marked=True) for cut in cuts]
        key = "Ticks point at the place that the planes pass through. Hatched parts, if any, are unverified."
        yield Strip(shown_map["label"], f"{shown_map['note']} {key}".strip(), panes, scale)


def _to_index(scene: Manifest, points_mm: Any) -> NDArray[np.float64]:
    to_index = np.linalg.inv(scene["index_to_patient"])
    return np.asarray(points_mm @ to_index[:3, :3].T + to_index[:3, 3])


def _fused(cut: Cut, moving: str) -> Pixels:
    return cut.grey("fixed") * (0, 0.5, 1) + cut.grey(moving) * (1, 0.5, 0)


def _washed(cut: Cut, values: Voxels, scale: Scale) -> Pixels:
    pixels, known = cut.grey("fixed"), np.isfinite(values)
    pixels[known] += OPACITY * (scale.paint(values[known]) - pixels[known])
    stripe = np.indices(values.shape).sum(axis=0) % HATCH_PX
    pixels[np.isposinf(values) & (stripe < 2)] = 1
    pixels[np.isposinf(values) & (stripe == 2)] = 0
    return pixels


def _outlined(cut: Cut, shapes: Sequence[tuple[Manifest, str]]) -> Pixels:
    """Each pixel is tested against the contours of the slab that it lies in, which serves planes at any angle."""
    pixels = cut.grey("fixed")
    sizes = np.delete(cut.scene["shape"], cut.axis)
    within = (np.indices(pixels.shape[:2]).transpose(1, 2, 0) + 0.5) * sizes / pixels.shape[:2] - 0.5
    to_patient = np.array(cut.scene["index_to_patient"])
    points_mm = np.insert(within, cut.axis, cut.index, axis=-1) @ to_patient[:3, :3].T + to_patient[:3, 3]
    for shape, colour in shapes:
        inside = np.zeros(pixels.shape[:2], dtype=bool)
        levels_mm = points_mm @ shape["normal"]
        across = np.delete(np.arange(3), np.argmax(np.abs(shape["normal"])))
        for slab in shape["slabs"]:
            rows, columns = np.nonzero((slab["lower_mm"] <= levels_mm) & (levels_mm < slab["upper_mm"]))
            for loop in slab["loops"] if len(rows) else ():
                corners = np.reshape(loop, (-1, 3))
                # Along the normal onto the contour's own plane, and then seen along the nearest axis.
                depths = levels_mm[rows, columns] - corners[0] @ shape["normal"]
                flat, corners = (
                    (points_mm[rows, columns] - np.outer(depths, shape["normal"]))[:, across],
                    corners[:, across],
                )
                near = ((flat >= corners.min(axis=0)) & (flat <= corners.max(axis=0))).all(axis=1)
                inside[rows[near], columns[near]] ^= points_in_poly(flat[near], corners)
        pixels[find_boundaries(inside)] = np.divide(ImageColor.getrgb(colour), 255)
    return pixels
