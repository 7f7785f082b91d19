"""A library is visible in its own department, and in those that it is shared with. Whose its atlases are is not."""

import json
from collections import Counter
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Prefetch, Q, QuerySet
from django.shortcuts import get_object_or_404

from isowarp.settings import validation as findings
from isowarp.settings.segmentation import MultiAtlas, name_key
from isowarp_platform import storage
from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.atlases.models import Atlas, Import, Library, Segmentation, Validation, Version
from isowarp_platform.results.selectors import matching_patient, visible_computations
from isowarp_platform.searching import equal_to, matching_words

FINDINGS_FILE = "validation.json"


@dataclass(frozen=True)
class Spelling:
    """One structure name as atlases have it, and what the library makes of it."""

    name: str
    library_name: str
    atlases: int


def usable_in(department_id: UUID) -> QuerySet[Library]:
    shared = Library.objects.filter(shared_with=department_id)
    return Library.objects.filter(Q(department_id=department_id) | Q(id__in=shared)).select_related("department")


def list_libraries(user: User) -> QuerySet[Library]:
    ours = department_ids(user)
    shared = Library.objects.filter(shared_with__in=ours)
    return Library.objects.filter(Q(department_id__in=ours) | Q(id__in=shared)).select_related("department")


def search_libraries(user: User, *, search: str = "") -> QuerySet[Library]:
    """For lists: each comes with its current version and that version's atlases."""
    newest = Version.objects.prefetch_related("atlases")[:1]
    found = list_libraries(user).filter(matching_words(search, "name", "department__name"))
    return found.prefetch_related(Prefetch("versions", newest, to_attr="newest"))


def get_library(user: User, library_id: UUID) -> Library:
    return get_object_or_404(list_libraries(user), id=library_id)


def owns(user: User, library: Library) -> bool:
    return department_ids(user).filter(department_id=library.department_id).exists()


def list_versions(user: User, library: Library | None = None) -> QuerySet[Version]:
    """Newest first."""
    versions = Version.objects.filter(library__in=list_libraries(user)).select_related("library", "created_by")
    return versions.filter(equal_to(library=library))


def list_atlases(user: User, *, search: str = "") -> QuerySet[Atlas]:
    """Only of the user's own departments, since an atlas leads to its patient."""
    atlases = Atlas.objects.filter(library__department_id__in=department_ids(user))
    if search.strip():
        named = matching_words(search, "file_name", "number")
        atlases = atlases.filter(named | matching_patient(user, search, "volume__"))
    return atlases.select_related("library", "volume__patient", "volume__series").defer("volume__slices")


def get_atlas(user: User, atlas_id: UUID) -> Atlas:
    return get_object_or_404(list_atlases(user), id=atlas_id)


def list_imports(user: User, library: Library) -> QuerySet[Import]:
    """Newest first."""
    imports = library.imports.filter(library__department_id__in=department_ids(user))
    return imports.select_related("job").order_by("-created_at")


def spellings(version: Version) -> list[Spelling]:
    found: dict[str, list[str]] = {}
    for names in version.atlases.values_list("structure_names", flat=True):
        for key, name in {name_key(name): name for name in names}.items():
            found.setdefault(key, []).append(name)
    return [Spelling(names[0], version.name_for(names[0]), len(names)) for _, names in sorted(found.items())]


def structure_counts(version: Version) -> dict[str, int]:
    """How many atlases have each of the library's structures."""
    held = Counter(name for atlas in version.atlases.all() for name in version.structures_of(atlas))
    return {name: held[name] for name in sorted(held, key=str.casefold)}


def list_validations(user: User, library: Library | None = None) -> QuerySet[Validation]:
    """Newest first."""
    validations = Validation.objects.filter(version__in=list_versions(user, library))
    return validations.select_related("job", "version__library")


def get_validation(user: User, validation_id: UUID) -> Validation:
    return get_object_or_404(list_validations(user), id=validation_id)


def read_findings(validation: Validation) -> findings.Validation | None:
    """None until its job has succeeded."""
    if not validation.file_hashes:
        return None
    path = storage.intact(validation.folder / FINDINGS_FILE, validation.file_hashes[FINDINGS_FILE])
    return findings.Validation.from_record(json.loads(path.read_bytes()))


def validation_for(version: Version, settings: MultiAtlas) -> Validation | None:
    """The latest finished one that speaks for these settings, by preference with the same similarity."""
    finished = [one for one in version.validations.exclude(file_hashes={}) if one.method.registers_like(settings)]
    return max(finished, key=lambda one: one.method.comparison == settings.comparison, default=None)


def list_segmentations(user: User, *, patient_id: UUID | None = None, state: str = "") -> QuerySet[Segmentation]:
    """Newest first."""
    found = visible_computations(Segmentation.objects.all(), user, patient_id, state, "")
    return found.select_related(*Segmentation.related).defer("volume__slices")


def get_segmentation(user: User, segmentation_id: UUID) -> Segmentation:
    return get_object_or_404(list_segmentations(user), id=segmentation_id)
