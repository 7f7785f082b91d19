from dataclasses import asdict
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, File, Router, Schema
from ninja.files import UploadedFile
from ninja.pagination import paginate

from isowarp.errors import InputError
from isowarp.settings.segmentation import MOST_STRUCTURES, MultiAtlas
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department
from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.atlases import selectors, services
from isowarp_platform.atlases.models import Atlas, Import, Library, Segmentation, Validation, Version
from isowarp_platform.audit.services import record_view
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.jobs.models import JobState
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.radiotherapy.selectors import get_structures
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut
from isowarp_platform.results.models import Standing

router = Router(tags=["atlases and segmentation"])
SETTINGS: Any = Field({}, description=" ".join(f"`{one.name}`: {one.help}" for one in MultiAtlas.options()))


class NewLibrary(StrictSchema):
    department_id: UUID
    name: str


class NewAtlas(StrictSchema):
    volume_id: UUID
    structure_ids: list[UUID] = Field(max_length=MOST_STRUCTURES)


class Names(StrictSchema):
    names: dict[str, str] = Field(max_length=MOST_STRUCTURES)
    based_on: int | None = None


class Sharing(StrictSchema):
    departments: list[str] = Field(max_length=1000, description="By name.")


class NewValidation(StrictSchema):
    settings: dict[str, Any] = SETTINGS


class NewSegmentation(NewValidation):
    volume_id: UUID
    library_id: UUID
    version: int | None = Field(None, ge=0, lt=2**31, description="Its number; by default the current one.")


class VersionOut(Schema):
    id: UUID
    number: int
    created_at: datetime
    change: str
    atlas_count: int
    intact: bool
    sha256: str


class LibraryOut(Schema):
    id: UUID
    name: str
    department_id: UUID
    current: VersionOut
    structures: dict[str, int]

    @staticmethod
    def resolve_structures(library: Library) -> dict[str, int]:
        """With the number of atlases that have each."""
        return selectors.structure_counts(library.current)


class AtlasOut(Schema):
    id: UUID
    number: int
    volume_id: UUID | None
    file_name: str
    structure_names: list[str]


class SpellingOut(Schema):
    name: str
    library_name: str
    atlases: int


class ImportOut(Schema):
    id: UUID
    job: JobOut


class ValidationOut(Schema):
    id: UUID
    created_at: datetime
    version: VersionOut
    settings: dict[str, Any]
    job: JobOut


class FindingsOut(ValidationOut):
    findings: dict[str, Any] | None

    @staticmethod
    def resolve_findings(validation: Validation) -> dict[str, Any] | None:
        """Every trial, and by structure the mean score of each fusion and the learned relation."""
        if not (found := selectors.read_findings(validation)):
            return None
        variants = {one.fusion: one.variant for one in found.settings.with_each_fusion()}
        return found.record() | {
            "structures": {
                name: {
                    "relation": asdict(found.relation(name, found.settings.comparison)),
                    "scores": {f: asdict(score) for f, v in variants.items() if (score := found.mean_score(v, name))},
                }
                for name in found.structures
            }
        }


class SegmentationOut(Schema):
    id: UUID
    created_at: datetime
    patient_id: UUID
    volume_id: UUID
    library_id: UUID = Field(alias="version.library_id")
    version_number: int = Field(alias="version.number")
    settings: dict[str, Any]
    state: JobState | Standing
    job: JobOut
    result: ResultOut | None


@router.get("/atlas-libraries", response=list[LibraryOut])
@paginate
def list_libraries(request: Request, search: str = "") -> QuerySet[Library]:
    """Those of your departments, and those shared with them."""
    return selectors.search_libraries(request.auth, search=search)


@router.post("/atlas-libraries", response={201: LibraryOut})
def create_library(request: Request, body: NewLibrary) -> Library:
    department = get_department(request.auth, body.department_id)
    return services.create_library(user=request.auth, department=department, name=body.name)


@router.get("/atlas-libraries/{uuid:library_id}", response=LibraryOut)
def get_library(request: Request, library_id: UUID) -> Library:
    return selectors.get_library(request.auth, library_id)


@router.get("/atlas-libraries/{uuid:library_id}/versions", response=list[VersionOut])
@paginate
def list_versions(request: Request, library_id: UUID) -> QuerySet[Version]:
    return selectors.list_versions(request.auth, selectors.get_library(request.auth, library_id))


@router.get("/atlas-libraries/{uuid:library_id}/atlases", response=list[AtlasOut])
@paginate
def list_atlases(request: Request, library_id: UUID) -> QuerySet[Atlas]:
    """Of the current version."""
    return selectors.list_atlases(request.auth).filter(versions=_own(request, library_id).current)


@router.post("/atlas-libraries/{uuid:library_id}/atlases", response={201: AtlasOut})
def add_patient(request: Request, library_id: UUID, body: NewAtlas) -> Atlas:
    """Add a contoured volume."""
    user = request.auth
    return services.add_patient(
        user=user,
        library=selectors.get_library(user, library_id),
        volume=get_volume(user, body.volume_id),
        structures=get_structures(user, body.structure_ids),
    )


@router.post("/atlas-libraries/{uuid:library_id}/imports", response={201: ImportOut})
def import_atlases(request: Request, library_id: UUID, file: File[UploadedFile]) -> Import:
    """A zip of a folder with `images/` and `labels/`."""
    return services.request_import(user=request.auth, library=_own(request, library_id), archive=file)


@router.post("/atlases/{uuid:atlas_id}/remove", response=VersionOut)
def remove_atlas(request: Request, atlas_id: UUID) -> Version:
    """Make a version without it."""
    return services.remove_atlas(user=request.auth, atlas=selectors.get_atlas(request.auth, atlas_id))


@router.delete("/atlases/{uuid:atlas_id}", response={204: None})
def erase_atlas(request: Request, atlas_id: UUID) -> None:
    """Take it out of every version, and delete its files."""
    services.erase_atlas(user=request.auth, atlas=selectors.get_atlas(request.auth, atlas_id))


@router.get("/atlas-libraries/{uuid:library_id}/names", response=list[SpellingOut])
def list_names(request: Request, library_id: UUID) -> list[selectors.Spelling]:
    return selectors.spellings(_own(request, library_id).current)


@router.put("/atlas-libraries/{uuid:library_id}/names", response=VersionOut)
def map_names(request: Request, library_id: UUID, body: Names) -> Version:
    """From names in the atlases to the library's. An empty name leaves the structure out."""
    return services.map_names(user=request.auth, library=_own(request, library_id), **body.model_dump())


@router.get("/atlas-libraries/{uuid:library_id}/sharing", response=Sharing)
def get_sharing(request: Request, library_id: UUID) -> Sharing:
    return Sharing(departments=sorted(_own(request, library_id).shared_with.values_list("name", flat=True)))


@router.put("/atlas-libraries/{uuid:library_id}/sharing", response=Sharing)
def share_library(request: Request, library_id: UUID, body: Sharing) -> Sharing:
    library = _own(request, library_id, Action.MANAGE)
    known = {department.name: department for department in Department.objects.all()}
    if not known.keys() >= set(body.departments):
        raise InputError("There is no department by one of those names.")
    services.share_library(user=request.auth, library=library, departments=[known[name] for name in body.departments])
    return get_sharing(request, library_id)


@router.post("/atlas-libraries/{uuid:library_id}/validations", response={201: ValidationOut})
def request_validation(request: Request, library_id: UUID, body: NewValidation) -> Validation:
    """Leave-one-out validation of the current version, by every fusion."""
    version = _own(request, library_id).current
    return services.request_validation(user=request.auth, version=version, settings=body.settings)


@router.get("/atlas-libraries/{uuid:library_id}/validations", response=list[ValidationOut])
@paginate
def list_validations(request: Request, library_id: UUID) -> QuerySet[Validation]:
    return selectors.list_validations(request.auth, selectors.get_library(request.auth, library_id))


@router.get("/atlas-validations/{uuid:validation_id}", response=FindingsOut)
def get_validation(request: Request, validation_id: UUID) -> Validation:
    return selectors.get_validation(request.auth, validation_id)


@router.post("/segmentations", response={201: SegmentationOut})
def request_segmentation(request: Request, body: NewSegmentation) -> Segmentation:
    user = request.auth
    volume, library = get_volume(user, body.volume_id), selectors.get_library(user, body.library_id)
    version = library.current if body.version is None else library.versions.filter(number=body.version).first()
    if version is None:
        raise InputError(f"The library has no version {body.version}.")
    return services.request_segmentation(user=user, volume=volume, version=version, settings=body.settings)


@router.get("/segmentations", response=list[SegmentationOut])
@paginate
def list_segmentations(
    request: Request, patient_id: UUID | None = None, state: JobState | Standing | None = None
) -> QuerySet[Segmentation]:
    return selectors.list_segmentations(request.auth, patient_id=patient_id, state=state or "")


@router.get("/segmentations/{uuid:segmentation_id}", response=SegmentationOut)
def get_segmentation(request: Request, segmentation_id: UUID) -> Segmentation:
    """Its result's `details` hold each structure's volume, expected quality and atlases' weights."""
    found = selectors.get_segmentation(request.auth, segmentation_id)
    record_view(user=request.auth, patient=found.patient, subject=found.result or found)
    return found


def _own(request: Request, library_id: UUID, action: Action = Action.VIEW) -> Library:
    """For what a department that the library is only shared with may not see or do."""
    library = selectors.get_library(request.auth, library_id)
    require(request.auth, action, library.department_id)
    return library
