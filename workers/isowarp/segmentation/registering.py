"""Registering a library to a target: each atlas once, in batches, and deformably only those worth the time."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice

import jax

from isowarp import __version__
from isowarp.geometry import Shape
from isowarp.kernels.device import cores_for_jax
from isowarp.progress import Progress
from isowarp.segmentation import pairs
from isowarp.segmentation.atlas import Target
from isowarp.segmentation.library import Member
from isowarp.segmentation.store import Match, Store
from isowarp.settings.segmentation import MultiAtlas

GPU_BATCH = 8
THREADS = min(os.cpu_count() or 1, 4)
"""An atlas's arrays are too small for one program to fill several cores, so several atlases run at once."""
FEWEST_FOR_A_STRUCTURE = 5
NOT_PRESELECTED = "Other atlases match better."


@dataclass
class Registered:
    matches: dict[Member, Match] = field(default_factory=dict)
    """The atlases to fuse, best first."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of the others is not, by its name."""
    computed: int = 0
    """How many atlases needed work here, and were not simply found in the store."""


def register_atlases(
    target: Target,
    members: Sequence[Member],
    shapes: Sequence[Shape],
    settings: MultiAtlas,
    store: Store,
    progress: Progress,
    batch: int | None = None,
) -> Registered:
    size = batch or (1 if jax.default_backend() == "cpu" else GPU_BATCH)
    fresh: set[Member] = set()

    def stage(
        name: str, chosen: Sequence[Member], work: Callable[[list[Member]], list[Match]], report: Callable[[int], None]
    ) -> dict[Member, Match]:
        recipe = hashlib.sha256(repr((name, tuple(shapes), pairs.REVISION, __version__)).encode()).hexdigest()[:12]
        keys = {member: f"{member.key}-{target.key}-{recipe}" for member in chosen}

        def noted(group: list[Member]) -> list[Match]:
            fresh.update(group)
            return work(group)

        return _through_store(keys, noted, store, size, report)

    placed = stage(
        "affine",
        members,
        lambda group: pairs.place(target, [member.load() for member in group], shapes, size),
        lambda done: progress(0.3 * done / len(members), f"Aligning atlas {done + 1} of {len(members)}"),
    )
    ranked = sorted((m for m in members if not placed[m].fault), key=lambda member: -placed[member].agreement)
    chosen, final = _preselected(ranked, settings.most_atlases), placed
    if settings.registration != "affine":
        final = placed | stage(
            settings.registration,
            chosen,
            lambda group: pairs.deform(
                target, [m.load() for m in group], [placed[m] for m in group], shapes, settings.registration, size
            ),
            lambda done: progress(0.3 + 0.7 * done / len(chosen), f"Deforming atlas {done + 1} of {len(chosen)}"),
        )
    matches = {member: final[member] for member in chosen if not final[member].fault}
    others = {m.name: final[m].fault or NOT_PRESELECTED for m in members if m not in matches}
    return Registered(matches, others, len(fresh))


def _preselected(ranked: Sequence[Member], most: int) -> list[Member]:
    """The best, and as many more as keep a few atlases for each structure that only some have."""
    chosen = set(ranked[:most])
    for name in {name for member in ranked[most:] for name in member.structures}:
        holders = (member for member in ranked if name in member.structures)
        chosen.update(islice(holders, min(most, FEWEST_FOR_A_STRUCTURE)))
    return [member for member in ranked if member in chosen]


def _through_store(
    keys: dict[Member, str],
    work: Callable[[list[Member]], list[Match]],
    store: Store,
    size: int,
    report: Callable[[int], None],
) -> dict[Member, Match]:
    """Take what the store has, do what no other worker is doing, and then wait for the rest."""
    found = {member: match for member, key in keys.items() if (match := store.get(key))}

    def attempt(group: list[Member], wait: bool) -> dict[Member, Match]:
        with ExitStack() as claims:
            # Two atlases may be one scan under two names. One order of claiming keeps workers from blocking each other.
            ours = {
                key: store.get(key)
                for key in sorted({keys[member] for member in group})
                if claims.enter_context(store.claiming(key, wait=wait))
            }
            if due := [member for member in group if keys[member] in ours and ours[keys[member]] is None]:
                for member, match in zip(due, work(due), strict=True):
                    store.put(keys[member], match)
                    ours[keys[member]] = match
            return {member: done for member in group if (done := ours.get(keys[member]))}

    pool = ThreadPoolExecutor(THREADS)
    try:
        with cores_for_jax():
            for wait in (False, True):
                missing = [member for member in keys if member not in found]
                groups = [missing[start : start + size] for start in range(0, len(missing), size)]
                # The first runs alone, or each thread would compile the same programs.
                for part in (groups[:1], groups[1:]):
                    for running in [pool.submit(attempt, group, wait) for group in part]:
                        report(len(found))
                        found |= running.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return found
