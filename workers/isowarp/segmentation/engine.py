"""The stages of a multi-atlas segmentation, in order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Mask, Voxels
from isowarp.kernels.device import device_name
from isowarp.progress import Progress, between
from isowarp.registration import anatomy
from isowarp.registration.report import Report
from isowarp.segmentation.atlas import Target, prepare_target
from isowarp.segmentation.boxes import reaches_edge
from isowarp.segmentation.distances import mean_and_spread, signed_distance_mm
from isowarp.segmentation.fusion import Fused, Fuser
from isowarp.segmentation.labelling import Region, carried, label_map
from isowarp.segmentation.library import Library, Member, patient_key
from isowarp.segmentation.panel import FEWEST_TO_OUTVOTE, Panel, convene, in_parallel
from isowarp.segmentation.registering import register_atlases
from isowarp.segmentation.result import OWN_ATLAS, Finding, Outcome
from isowarp.segmentation.store import Store
from isowarp.segmentation.validation import learn, regions_of
from isowarp.settings.segmentation import MultiAtlas, check_same_kind, scan_kind
from isowarp.settings.validation import Expectation, Validation


def usable_atlases(image: Image, target: Target, library: Library) -> list[Member]:
    """A patient is never their own atlas."""
    for member in library.members:
        check_same_kind(
            scan_kind(image.modality, image.is_hounsfield), member.kind, "The image", f"atlas “{member.name}”"
        )
    members = [member for member in library.members if not member.is_of(target, patient_key(image.provenance))]
    if not members:
        raise InputError("The library holds only this patient, and a patient is never their own atlas.")
    return members


def solve(
    image: Image,
    library: Library,
    settings: MultiAtlas,
    store: Store,
    *,
    learning_stores: Mapping[Member, Store] | None = None,
    validation: Validation | None = None,
    progress: Progress | None = None,
    inspect: Callable[[Panel], None] | None = None,
) -> Outcome:
    """See `isowarp.segment`. `inspect` is shown the registered atlases while they last."""
    report = Report(progress)
    if validation and not validation.settings.registers_like(settings):
        validation = None

    with report.timing("total"):
        report.advance(0, "Preparing the image")
        target = prepare_target(image)
        members = usable_atlases(image, target, library)
        own = [member.name for member in library.members if member not in members]
        evidence, start = validation, 0.02
        if settings.fusion == "probabilistic" and not (
            evidence and evidence.settings.comparison == settings.comparison
        ):
            with report.timing("learning"):
                stores = learning_stores or dict.fromkeys(members, store)
                evidence = learn(
                    replace(library, members=members), settings, stores, between(report.advance, 0.02, 0.6)
                )
                start = 0.6
        with report.timing("registration"):
            registered = register_atlases(
                target, members, library.shapes, settings, store, between(report.advance, start, 0.8)
            )
        if not registered.matches:
            raise InputError("No atlas could be registered to the image; check that they show the same anatomy.")
        report.advance(0.8, "Fusing the atlases")
        with report.timing("fusion"), convene(target, registered, settings) as panel:
            learned = evidence if settings.fusion == "probabilistic" else None
            relations = {s: learned.relation(s, settings.comparison, own) for s in panel.boxes} if learned else {}
            fused = Fuser(panel, [settings]).fuse(settings, relations)
            regions = regions_of(panel, fused, image.grid, library)
            report.advance(0.92, "Measuring the uncertainty")
            uncertainty, mean_mm = _uncertainty(panel, {name: fused[name] for name in regions}, image.grid)
            view, by_name = anatomy.field_of_view(image), {member.name: member for member in members}

            def finding(name: str, label: int) -> Finding:
                if name not in regions:
                    return Finding(name, label, note=_why_absent(panel, name))
                holders, agreement = panel.holders(name), float(np.mean(panel.agreements[name]))
                expected = Expectation(agreement) if len(holders) >= FEWEST_TO_OUTVOTE else None
                if expected and validation:
                    expected = validation.expectation(name, settings.variant, agreement, own)
                return Finding(
                    name,
                    label,
                    regions[name],
                    _cautions(name, regions[name], view, [by_name[proposal.name] for proposal in holders]),
                    np.count_nonzero(regions[name].mask) * image.grid.voxel_volume_mm3 / 1000,
                    agreement,
                    expected,
                    mean_mm[name],
                    dict(zip((proposal.name for proposal in holders), fused[name].weights.tolist(), strict=True)),
                )

            findings = [finding(name, label) for name, label in library.labels.items()]
            if inspect:
                inspect(panel)
    return Outcome(
        image=image,
        settings=settings,
        labels=label_map(regions, library.labels, image.grid),
        uncertainty=uncertainty,
        structures=findings,
        atlases=[proposal.name for proposal in panel.proposals],
        left_out=dict.fromkeys(own, OWN_ATLAS) | dict(panel.left_out),
        registered=registered.computed,
        timings_s=report.timings_s,
        device=device_name(),
    )


def _uncertainty(panel: Panel, fused: Mapping[str, Fused], grid: Grid) -> tuple[Image, dict[str, float]]:
    """The map, which shows the most uncertain structure at each voxel, and each structure's mean on its contour."""

    def of(name: str) -> tuple[Region | None, float]:
        weights: Sequence[float] = fused[name].weights.tolist()
        if panel.settings.fusion != "probabilistic":  # other weights are local, or all on one atlas
            weights = [1 / len(weights)] * len(weights)
        _, spread = mean_and_spread(panel.distances_mm(name), weights)
        away_mm = np.abs(signed_distance_mm(fused[name].score > 0.5, panel.grid.spacing))
        on_contour = away_mm <= away_mm.min() + max(panel.grid.spacing) / 2
        beyond_mm = np.maximum(away_mm - np.float32(min(panel.grid.spacing) / 2), 0)
        faded: Voxels = spread * np.exp(-0.5 * (beyond_mm / (spread + np.float32(1e-3))) ** 2)
        return carried(faded, panel.grid.cropped(panel.boxes[name]), grid), float(spread[on_contour].mean())

    voxels, means = np.zeros(grid.shape, np.float32), {}
    for name, (region, mean_mm) in zip(fused, in_parallel(of, fused), strict=True):
        means[name] = mean_mm
        if region:
            np.maximum(voxels[region.box], region.values, out=voxels[region.box])
    return Image(np.where(voxels < 0.01, 0, voxels), grid), means


def _why_absent(panel: Panel, structure: str) -> str:
    holders = panel.holders(structure)
    if not holders:
        return "No atlas that could be used has it."
    if 2 * sum(structure in proposal.shares for proposal in holders) <= len(holders):
        return "It lies outside the scan."
    return "The atlases do not agree on where it is."


def _cautions(structure: str, region: Region, view: Mask, holders: Sequence[Member]) -> str:
    notes = []
    if reaches_edge(region.mask, [part.start for part in region.box], view):
        notes.append("It reaches the edge of the scan, so it may be incomplete.")
    elif 2 * sum(structure in member.facts["cut"] for member in holders) >= len(holders):
        notes.append("The atlases' own scans cut it off, so it may end too soon.")
    if len(holders) < FEWEST_TO_OUTVOTE:
        notes.append("Too few atlases have it to tell how good it is.")
    return " ".join(notes)
