"""The fusion as files: a picture of each view, and the layers that the review page draws."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw

from isowarp.geometry import Mask, Points, Voxels, apply_matrix
from isowarp.geometry.structures import Colour, Structure, hex_colour
from isowarp.xray.fusion import SIDE, Canvas
from isowarp.xray.location import Pose

EDGE_COLOURS = {"before": (255, 149, 60), "after": (94, 230, 170)}
_PLAIN_COLOUR = (255, 230, 90)
_CONTOUR_POINTS = 600


def write_fusion(pose: Pose, structures: Sequence[Structure], folder: Path, layers: Path | None = None) -> None:
    """`picture-N.png` shows X-ray N before and after. `layers` gets the parts of it, listed in `fusion.json`."""
    surface, views = pose.model.surface, []
    bone_mm = apply_matrix(pose.matrix, pose.solution.targets_mm)
    for number, (xray, view) in enumerate(zip(pose.xrays, pose.solution.views, strict=True), start=1):
        canvas = Canvas.of(view, bone_mm)
        files = {"xray": _grey(canvas.xray)}
        picture = Picture.new("RGB", (2 * SIDE, SIDE))
        described: dict[str, Any] = {"label": xray.label, "camera": canvas.camera.matrix.tolist(), "outlines": {}}
        for place, (moment, matrix) in enumerate({"before": pose.start, "after": pose.matrix}.items()):
            drr, edges = canvas.layers(pose.model, matrix)
            outlines = [canvas.outline(structure, matrix) for structure in structures]
            files |= {f"drr-{moment}": _grey(drr), f"edges-{moment}": _lines(edges, EDGE_COLOURS[moment])}
            described["outlines"][moment] = [[line.round(1).tolist() for line in lines] for lines in outlines]
            panel = _panel(files["xray"], files[f"edges-{moment}"], structures, outlines)
            picture.paste(panel, (place * SIDE, 0))
        rows = np.flatnonzero(canvas.exposed.any(1))
        shown = picture.crop((0, rows[0], 2 * SIDE, rows[-1] + 1)) if len(rows) else picture
        for place, moment in enumerate(("Before", "After")):
            ImageDraw.Draw(shown).text(
                (place * SIDE + 12, 8), moment, "white", font_size=22, stroke_width=2, stroke_fill="black"
            )
        shown.save(folder / f"picture-{number}.png", compress_level=1)
        if layers:
            layers.mkdir(parents=True, exist_ok=True)
            for name, layer in files.items():
                layer.save(layers / f"{number}-{name}.png", compress_level=1)
            among = view.shows(apply_matrix(pose.matrix, surface.points_mm))
            contour = surface.contour(view.camera.after(pose.matrix), among, _CONTOUR_POINTS)
            views.append(described | {"contour_mm": contour.points_mm.round(2).tolist()})
    if layers:
        manifest = {
            "side": SIDE,
            "views": views,
            "poses": {"before": pose.start.tolist(), "after": pose.matrix.tolist()},
            "pivot_mm": apply_matrix(pose.matrix, pose.pivot_mm).tolist(),
            "structures": [{"name": one.name, "colour": hex_colour(_colour(one))} for one in structures],
        }
        (layers / "fusion.json").write_text(json.dumps(manifest, separators=(",", ":")))


def _colour(structure: Structure) -> Colour:
    return structure.colour or _PLAIN_COLOUR


def _grey(values: Voxels) -> Picture.Image:
    return Picture.fromarray(np.round(255 * values).astype(np.uint8))


def _lines(edges: Mask, colour: Colour) -> Picture.Image:
    layer = Picture.new("RGBA", (SIDE, SIDE), colour)
    layer.putalpha(Picture.fromarray((edges * np.uint8(255)).astype(np.uint8)))
    return layer


def _panel(
    xray: Picture.Image, edges: Picture.Image, structures: Sequence[Structure], outlines: Sequence[list[Points]]
) -> Picture.Image:
    panel = Picture.alpha_composite(xray.convert("RGBA"), edges)
    pen = ImageDraw.Draw(panel)
    for structure, lines in zip(structures, outlines, strict=True):
        for line in lines:
            if len(line) == 1:
                pen.circle(line[0].tolist(), 4, outline=_colour(structure), width=2)
            else:
                pen.line(line.ravel().tolist(), _colour(structure), 2)
    return panel
