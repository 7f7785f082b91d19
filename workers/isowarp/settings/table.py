"""Every method by its name, in the order in which they are offered."""

from collections.abc import Mapping

from isowarp.errors import InputError
from isowarp.settings import named
from isowarp.settings.methods import Affine, Deformable, Rigid
from isowarp.settings.schema import Method

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Deformable,
        Rigid,
        Affine,
        named.BSpline,
        named.Demons,
        named.HornSchunck,
        named.L1Flow,
        named.Evolution,
        named.IncompressibleEvolution,
        named.AdaptiveEvolution,
        named.StationaryLddmm,
        named.GeodesicShooting,
    )
}


def method_from_record(record: Mapping[str, object]) -> Method:
    """Settings from their stored form: `{"name": ..., setting: value, ...}`. Absent settings take their defaults."""
    name = str(record.get("name", Deformable.name))
    if name not in METHODS:
        raise InputError(f"There is no method called {name}; choose from {', '.join(METHODS)}.")
    return METHODS[name].from_record(record)
