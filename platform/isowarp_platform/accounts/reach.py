"""Every row that reaches a patient through foreign keys, in whatever app."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import ForeignObjectRel, Max, Model, QuerySet

from isowarp_platform.entity import Entity

CHUNK_KEYS = 5_000


class Reach:
    """Unlike Django's collector it follows protected keys too, which guard against everything but an erasure."""

    def __init__(self) -> None:
        self.keys: dict[type[Model], set[Any]] = defaultdict(set)

    def add(self, model: type[Model], keys: Collection[Any]) -> None:
        if not (new := set(keys) - self.keys[model]):
            return
        self.keys[model] |= new
        for relation in _relations(model):
            if relation.on_delete not in (models.SET_NULL, models.DO_NOTHING):
                self.add(relation.related_model, _referring(relation, new))

    def add_unless_needed(self, model: type[Model], keys: Collection[Any]) -> None:
        """Add those rows that no row outside the reach protects."""
        protecting = [relation for relation in _relations(model) if relation.on_delete is models.PROTECT]
        for key in set(keys) - self.keys[model]:
            if all(_referring(relation, [key]) <= self.keys[relation.related_model] for relation in protecting):
                self.add(model, [key])

    def rows(self, model: type[Model]) -> Iterator[Any]:
        for chunk in _chunks(model, "pk", self.keys[model]):
            yield from chunk

    def tables(self) -> list[type[Model]]:
        return [model for model, keys in self.keys.items() if keys]

    def last_added(self) -> datetime:
        dated = [model for model in self.tables() if issubclass(model, Entity)]
        chunks = [chunk for model in dated for chunk in _chunks(model, "pk", self.keys[model])]
        times: list[datetime] = [chunk.aggregate(last=Max("created_at"))["last"] for chunk in chunks]
        return max(times)

    def delete(self) -> None:
        """In any order, because the database checks foreign keys when the transaction commits."""
        for model in self.tables():
            for relation in _relations(model):
                if relation.on_delete is models.SET_NULL:
                    for chunk in _chunks(relation.related_model, relation.field.name, self.keys[model]):
                        chunk.update(**{relation.field.name: None})
            for chunk in _chunks(model, "pk", self.keys[model]):
                chunk._raw_delete(chunk.db)


def _relations(model: type[Model]) -> list[Any]:
    """The foreign keys that point at the model, those of many-to-many tables included."""
    fields = model._meta.get_fields(include_hidden=True)
    return [field for field in fields if isinstance(field, ForeignObjectRel) and not field.many_to_many]


def _referring(relation: Any, keys: Collection[Any]) -> set[Any]:
    chunks = _chunks(relation.related_model, relation.field.name, keys)
    return {key for chunk in chunks for key in chunk.order_by().values_list("pk", flat=True)}


def _chunks(model: type[Model], field: str, keys: Collection[Any]) -> Iterator[QuerySet[Any]]:
    listed = list(keys)
    for start in range(0, len(listed), CHUNK_KEYS):
        yield model._base_manager.filter(**{f"{field}__in": listed[start : start + CHUNK_KEYS]})
