"""Leave-one-out validation, and the learning phase that is its first half."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image
from isowarp.progress import Progress, silent
from isowarp.qa.overlap import dice, overlap
from isowarp.segmentation.atlas import Target, prepare_target
from isowarp.segmentation.boxes import moved_to, union
from isowarp.segmentation.fusion import Fused, Fuser
from isowarp.segmentation.labelling import Region, carried, decided
from isowarp.segmentation.library import Library, Member
from isowarp.segmentation.panel import Panel, convene
from isowarp.segmentation.registering import Registered, register_atlases
from isowarp.segmentation.store import Store
from isowarp.settings.segmentation import FEWEST_TO_LEARN, MultiAtlas
from isowarp.settings.validation import Score, Trial, Validation

MOST_LEARNING_TARGETS = 12


@dataclass(frozen=True, eq=False)
class _Fold:
    fuser: Fuser
    grid: Grid
    drawn: Mapping[str, Region]
    """Those of the target's structures that another patient's atlas has too."""
    own: Sequence[str]
    """The atlases of the target's patient."""


def register_fold(
    library: Library, member: Member, image: Image, settings: MultiAtlas, store: Store, progress: Progress
) -> tuple[Target, Registered]:
    """Register the other patients' atlases to one atlas's whole scan, since a crop would betray its structures."""
    target = prepare_target(image)
    others = [other for other in library.members if not other.is_of(target, member.facts["patient"])]
    return target, register_atlases(target, others, library.shapes, settings, store, progress)


def validate(
    library: Library, variants: Sequence[MultiAtlas], stores: Mapping[Member, Store], progress: Progress
) -> Validation:
    """Segment each atlas from the others in each way. The variants share the first one's registrations and margin.

    Probabilistic weights need a second round, since each target's are learned from all pairs that it has no part in.
    """
    _check_enough(library)
    settings, count = variants[0], len(library.members)
    learning = [variant for variant in variants if variant.fusion == "probabilistic"]
    share = 0.8 if learning else 1.0
    trials: list[Trial] = []
    for index, member in enumerate(library.members):
        report = _reporting(
            progress, share * index / count, share / count, f"Atlas {index + 1} of {count} as the target"
        )
        with _fold(library, member, variants, stores[member], report) as fold:
            trials += (own := list(_trials(member, fold)))
            for variant in variants:
                if variant not in learning:
                    _score(own, fold, variant, fold.fuser.fuse(variant, {}), library)
    validation = Validation(settings, trials)
    for index, member in enumerate(library.members if learning else ()):
        progress(share + (1 - share) * index / count, f"Trying the learned weights on atlas {index + 1} of {count}")
        with _fold(library, member, learning, stores[member], silent) as fold:
            own = [trial for trial in trials if trial.target == member.name]
            for variant in learning:
                relations = {s: validation.relation(s, variant.comparison, fold.own) for s in fold.fuser.panel.boxes}
                _score(own, fold, variant, fold.fuser.fuse(variant, relations), library)
    return validation


def learn(library: Library, settings: MultiAtlas, stores: Mapping[Member, Store], progress: Progress) -> Validation:
    """Only the evidence that relates similarity to Dice, from a spread of the atlases as targets."""
    _check_enough(library)
    members = library.members[:: -(-len(library.members) // MOST_LEARNING_TARGETS)]
    trials: list[Trial] = []
    for index, member in enumerate(members):
        words = f"Learning the weights from atlas {index + 1} of {len(members)}"
        report = _reporting(progress, index / len(members), 1 / len(members), words)
        with _fold(library, member, [settings], stores[member], report) as fold:
            trials += _trials(member, fold)
    return Validation(settings, trials)


def regions_of(panel: Panel, fused: Mapping[str, Fused], grid: Grid, library: Library) -> dict[str, Region]:
    """The fused structures on the image's grid, without those of which nothing is left.

    Two that no atlas has together may be one organ under two names, or one inside the other. So where such a pair
    overlaps, the one that fewer atlases have does not compete for voxels, and both stay whole.
    """
    found = {name: carried(fused[name].score, panel.grid.cropped(box), grid) for name, box in panel.boxes.items()}
    scores = {name: score for name, score in found.items() if score}
    apart = {
        rare
        for common, rare in combinations(sorted(scores, key=lambda name: -len(panel.holders(name))), 2)
        if not library.drawn_together(common, rare) and scores[rare].overlaps(scores[common])
    }
    rivals = {name: score for name, score in scores.items() if name not in apart}
    return decided(rivals, exclusive=library.exclusive) | {name: scores[name] for name in scores if name in apart}


def _check_enough(library: Library) -> None:
    people = {member.facts["patient"] or member.facts["fingerprint"] for member in library.members}
    if len(people) < FEWEST_TO_LEARN:
        raise InputError(
            f"Validating a library, or learning weights from it, needs atlases of at least {FEWEST_TO_LEARN} patients."
        )


def _reporting(progress: Progress, start: float, width: float, message: str) -> Progress:
    progress(start, message)
    return lambda fraction, _: progress(start + 0.8 * width * fraction, message)


@contextmanager
def _fold(
    library: Library, member: Member, variants: Sequence[MultiAtlas], store: Store, progress: Progress
) -> Iterator[_Fold]:
    image, masks = member.original()
    target, registered = register_fold(library, member, image, variants[0], store, progress)
    own = [other.name for other in library.members if other.is_of(target, member.facts["patient"])]
    known = {name for other in library.members if other.name not in own for name in other.structures}
    drawn = {
        name: region
        for name in member.structures
        if name in known
        and (region := carried((masks[name].voxels != 0).astype(np.float32), masks[name].grid, image.grid))
    }
    with convene(target, registered, variants[0]) as panel:
        yield _Fold(Fuser(panel, variants), image.grid, drawn, own)


def _trials(member: Member, fold: _Fold) -> Iterator[Trial]:
    panel = fold.fuser.panel
    for name, drawn in fold.drawn.items():
        truth = carried(drawn.values, fold.grid.cropped(drawn.box), panel.grid)
        if name not in panel.boxes or truth is None:
            yield Trial(member.name, name, 0.0, [], [], {variant.comparison: [] for variant in fold.fuser.variants})
            continue
        holders, box = panel.holders(name), union([panel.boxes[name], truth.box])
        inside = moved_to(truth.mask, truth.box, box)
        yield Trial(
            member.name,
            name,
            float(np.mean(panel.agreements[name])),
            [proposal.name for proposal in holders],
            [dice(proposal.occupancy(name, box) > 0.5, inside) for proposal in holders],
            fold.fuser.similarities[name],
        )


def _score(
    trials: Sequence[Trial], fold: _Fold, variant: MultiAtlas, fused: Mapping[str, Fused], library: Library
) -> None:
    regions = regions_of(fold.fuser.panel, fused, fold.grid, library)
    for trial in trials:
        trial.scores[variant.variant] = compare(regions.get(trial.structure), fold.drawn[trial.structure], fold.grid)


def compare(found: Region | None, drawn: Region, grid: Grid) -> Score:
    if found is None or not drawn.mask.any():
        return Score(0.0, None, None)
    box = union([found.box, drawn.box])
    measured = overlap(moved_to(found.mask, found.box, box), moved_to(drawn.mask, drawn.box, box), grid.spacing)
    return Score(measured.dice, measured.hausdorff_mean_mm, measured.hausdorff_95_mm)
