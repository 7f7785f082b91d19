"""Which volumes and structures a protocol means. Where that is in doubt, an InputError says why."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from isowarp.errors import InputError
from isowarp_platform.patients.models import Volume
from isowarp_platform.protocols.models import Protocol
from isowarp_platform.radiotherapy.linking import usable_objects
from isowarp_platform.radiotherapy.models import RtKind, Structure

MOST_VOLUMES = 24


def _is_arrival(protocol: Protocol, volume: Volume) -> bool:
    return _matches(volume, protocol.arriving_modality, protocol.arriving_words)


def arrivals(protocol: Protocol, volumes: Sequence[Volume]) -> list[Volume]:
    """Those that it takes. A series with too many, such as a cine, is represented by its first."""
    by_series = defaultdict(list)
    for volume in volumes:
        if volume.created_at >= protocol.since and _is_arrival(protocol, volume):
            by_series[volume.series_id].append(volume)
    return [one for group in by_series.values() for one in (group[:1] if len(group) > MOST_VOLUMES else group)]


def reference_for(protocol: Protocol, arrived: Volume, volumes: Sequence[Volume]) -> Volume:
    """The latest matching volume that was not scanned after the one that arrived."""
    count = sum(one.series_id == arrived.series_id and _is_arrival(protocol, one) for one in volumes)
    if count > MOST_VOLUMES:
        raise InputError(f"The series has {count} matching volumes, and a protocol takes at most {MOST_VOLUMES}.")
    wanted = protocol.reference_modality + (f" named “{protocol.reference_words}”" if protocol.reference_words else "")
    candidates = [
        volume
        for volume in volumes
        if volume.series_id != arrived.series_id
        and _matches(volume, protocol.reference_modality, protocol.reference_words)
        and _may_precede(protocol, volume, arrived)
    ]
    if not candidates:
        raise InputError(f"The patient has no earlier {wanted} to serve as the reference.")
    latest = max(map(_day, candidates))
    # One without a date could be the latest.
    rivals = [volume for volume in candidates if _day(volume) in (latest, date.min)]
    if len(rivals) > 1:
        labels = "; ".join(volume.label for volume in rivals[:5])
        raise InputError(
            f"{len(rivals)} volumes could be the reference, and their dates do not choose between them: {labels}. "
            "Narrow the protocol's words, or register by hand."
        )
    return rivals[0]


def structures_on(volume: Volume, names: Sequence[str]) -> tuple[list[Structure], list[str]]:
    """From the volume's latest structure set: those named, or with no names all, and the names that it lacks."""
    sets = usable_objects(volume.patient, RtKind.STRUCTURES).filter(volumes=volume).select_related("series")
    if not (latest := max(sets, key=lambda one: (one.series.date or date.min, one.created_at), default=None)):
        raise InputError(f"No structure set has arrived for {volume.label}.")
    solid = list(latest.structures.filter(volume_cc__gt=0))
    wanted = {name.casefold(): name for name in names}
    chosen = [one for one in solid if not wanted or one.name.casefold() in wanted]
    if not chosen:
        lacking = f"nothing named {' or '.join(names)}" if names else "no structure with a volume"
        raise InputError(f"The structure set “{latest.label}” of {volume.label} has {lacking}.")
    found = {one.name.casefold() for one in chosen}
    return chosen, [name for folded, name in wanted.items() if folded not in found]


def region_on(volume: Volume, name: str) -> Structure:
    found, _ = structures_on(volume, [name])
    if len(found) > 1:
        raise InputError(f"{len(found)} structures of {volume.label} are named {name}, so the region is in doubt.")
    return found[0]


def _matches(volume: Volume, modality: str, words: str) -> bool:
    described = f"{volume.series.description} {volume.part}".casefold()
    return volume.modality.upper() == modality and all(word in described for word in words.casefold().split())


def _may_precede(protocol: Protocol, volume: Volume, arrived: Volume) -> bool:
    """Two volumes that each fit both descriptions must not become each other's reference."""
    if volume.series.date and arrived.series.date and volume.series.date != arrived.series.date:
        return volume.series.date < arrived.series.date
    mutual = _is_arrival(protocol, volume) and _matches(arrived, protocol.reference_modality, protocol.reference_words)
    return not mutual or volume.created_at < arrived.created_at


def _day(volume: Volume) -> date:
    return volume.series.date or date.min
