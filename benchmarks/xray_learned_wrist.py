"""A model adapted to real X-rays: the radius in the biplane wrist images.

python benchmarks/xray_learned_wrist.py --out FOLDER

FOLDER is that of xray_learned.py, whose randomised model is adapted to the two X-rays of the first frame. The other two
frames score it. They are of the same wrist, since there is only one, but the radius's CT is in no training. There are
no true poses: each view is followed alone, and compared with the other and with `locate`'s answer from both.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from xray_learned import BASE, model_of, training_cts
from xray_real import ROUGH_PIXELS, SETTINGS, apart_mm, radius, rough_start, views_of

import isowarp
from isowarp.api.xray_models import XrayModel
from isowarp.settings.xray import XrayTraining
from isowarp.xray.evaluation import random_start, reprojection_distance_mm
from isowarp.xray.matching import Matcher
from isowarp.xray.solver import follow_alone

ADAPTED_ON, *SCORED_ON = ROUGH_PIXELS
STARTS, FARTHEST_MM, HALF_PIXELS = 10, 10.0, 380


def adapted(base: XrayModel, folder: Path) -> XrayModel:
    if (folder / "model.json").exists():
        return isowarp.load_xray_model(folder)
    # The solver looks at the wrist alone, so the adaptation does too.
    parts = [
        xray.pixels[row - HALF_PIXELS : row + HALF_PIXELS, column - HALF_PIXELS : column + HALF_PIXELS]
        for xray, (column, row) in zip(views_of(ADAPTED_ON), ROUGH_PIXELS[ADAPTED_ON], strict=True)
    ]
    settings = replace(XrayTraining.from_record(base.card.settings), steps=0, seed=1, bone="dark")
    return isowarp.train_xray(training_cts(), folder, xrays=parts, base=base, settings=settings)


def main(out: Path) -> None:
    base = model_of(BASE, out, XrayTraining())
    model, ct = adapted(base, out / "wrist"), isowarp.prepare_ct(radius(), "bone")
    print(f"Adapted {model.card.parameters:,} parameters in {model.card.seconds:.0f} s on {model.card.device}.")
    matchers, targets = (
        {"not registered": None, "patch matcher": Matcher(), "unadapted": base, "adapted": model},
        ct.surface.points_mm[:500],
    )
    figures: dict[str, list[list[float]]] = {name: [] for name in matchers}
    for frame in SCORED_ON:
        xrays, random = views_of(frame), np.random.default_rng(int(frame))
        rough, cameras = rough_start(ct.ct, xrays, frame), [xray.camera for xray in xrays]
        both = isowarp.locate(ct, xrays, settings=SETTINGS, start=rough)
        print(f"Frame {frame}: the search finds bone dark in", [view.inverted for view in both.solution.views])
        for index in range(STARTS):
            # Each view has its own start, or a matcher that did nothing would agree with itself perfectly.
            starts = [random_start(both.matrix, targets, FARTHEST_MM * (index + 1) / STARTS, random) for _ in xrays]
            for name, matcher in matchers.items():
                each = zip(both.solution.views, starts, strict=True)
                poses = [
                    follow_alone(ct, [view], SETTINGS, start, matcher) if matcher else start for view, start in each
                ]
                joint = (
                    reprojection_distance_mm(p, both.matrix, targets, [c]) for p, c in zip(poses, cameras, strict=True)
                )
                figures[name].append([*apart_mm(*poses, targets, cameras), *joint])
        found = [isowarp.locate(ct, xray, settings=SETTINGS, start=rough, model=model) for xray in xrays]
        whole, across = apart_mm(found[0].matrix, found[1].matrix, targets, cameras)
        verdicts = ", ".join(one.verdict for one in found)
        print(f"Frame {frame}, by locate: {across:.2f} mm apart across both beams, {whole:.1f} in 3D; {verdicts}")
        for number, one in enumerate(found, start=1):
            one.save(out / f"wrist-{frame}-{number}")
    print("| Contours alone, medians in mm | Views apart: across both beams | In 3D | mRPD from the joint answer | Within 2 mm of it |")  # fmt: skip # noqa: E501
    for name, rows in figures.items():
        whole, across, *joint = np.transpose(rows)
        within = f"{(np.array(joint) <= 2).sum()} of {np.size(joint)}"
        print(f"| {name} | {np.median(across):.2f} | {np.median(whole):.1f} | {np.median(joint):.2f} | {within} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    main(parser.parse_args().out)
