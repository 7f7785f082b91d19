"""Atlas libraries: what they hold, and changing that."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department
from isowarp_platform.atlases import selectors, services
from isowarp_platform.atlases.models import Library
from isowarp_platform.audit.services import record_view
from isowarp_platform.patients.selectors import get_patient
from isowarp_web.forms.atlases import AtlasForm, LibraryForm, SettingsForm, posted_names
from isowarp_web.forms.filters import AtlasFilter, LibraryFilter
from isowarp_web.views.requests import Request, page_of, showing_refusal


def libraries(request: Request) -> HttpResponse:
    form = LibraryForm(request)
    if form.is_bound:
        require(request.user, Action.UPLOAD)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("library", services.create_library(user=request.user, **form.cleaned_data).id)
    filters = LibraryFilter(request.POST)
    page = page_of(request, filters.apply(selectors.search_libraries, request.user))
    return render(request, "isowarp/atlases/libraries.html", {"form": form, "filters": filters, "page": page})


def library(request: Request, library_id: UUID) -> HttpResponse:
    library = selectors.get_library(request.user, library_id)
    version, imports = library.current, list(selectors.list_imports(request.user, library)[:3])
    validations = page_of(request, selectors.list_validations(request.user, library), "validations-page")
    filters = AtlasFilter(request.POST)
    working = [job for job in (*(one.job for one in imports), *(one.job for one in validations)) if job.is_active]
    if request.htmx.trigger == "progress" and not working:
        return HttpResponseClientRefresh()
    context: dict[str, Any] = {
        "library": library,
        "version": version,
        "structures": selectors.structure_counts(version),
        "filters": filters,
        "versions": page_of(request, selectors.list_versions(request.user, library), "versions-page"),
        "validations": validations,
        "working": working,
        "failed_import": next((one for one in imports[:1] if one.job.can_retry), None),
        "own": selectors.owns(request.user, library),
    }
    if context["own"]:
        atlases = filters.apply(selectors.list_atlases, request.user).filter(library=library)
        atlases = atlases.annotate(is_current=Exists(version.atlases.filter(id=OuterRef("id"))))
        page = page_of(request, atlases.order_by("-is_current", "number"))
        shared = set(library.shared_with.all())
        context |= {
            "page": page,
            "atlases": [(atlas, version.structures_of(atlas)) for atlas in page],
            "spellings": selectors.spellings(version),
            "settings": SettingsForm(None, with_fusion=False),
            "shared": shared,
            "departments": Department.objects.exclude(id=library.department_id),
        }
    return render(request, "isowarp/atlases/library.html", context)


def new_atlas(request: Request, patient_id: UUID) -> HttpResponse:
    patient = get_patient(request.user, patient_id)
    require(request.user, Action.UPLOAD, patient.department_id)
    record_view(user=request.user, patient=patient)
    form = AtlasForm(request, patient)
    if form.is_valid():
        with showing_refusal(request, form):
            atlas = services.add_patient(user=request.user, **form.arguments())
            messages.success(request, f"Added as atlas {atlas.number}.")
            return redirect("library", atlas.library_id)
    return render(request, "isowarp/atlases/new_atlas.html", {"patient": patient, "form": form})


@require_POST
def import_atlases(request: Request, library_id: UUID) -> HttpResponse:
    library = _to_change(request, library_id, Action.UPLOAD)
    with showing_refusal(request):
        if not (archives := request.FILES.getlist("archive")):
            raise InputError("Choose a zip.")
        services.request_import(user=request.user, library=library, archive=archives[0])
    return redirect("library", library.id)


@require_POST
def map_names(request: Request, library_id: UUID) -> HttpResponse:
    library = _to_change(request, library_id, Action.UPLOAD)
    version = library.current
    seen = version.number if request.POST.get("version") == str(version.number) else -1
    with showing_refusal(request):
        names = posted_names(request.POST, selectors.spellings(version))
        services.map_names(user=request.user, library=library, names=names, based_on=seen)
    return redirect("library", library.id)


@require_POST
def share(request: Request, library_id: UUID) -> HttpResponse:
    library, ticked = _to_change(request, library_id, Action.MANAGE), request.POST.getlist("departments")
    departments = [department for department in Department.objects.all() if str(department.id) in ticked]
    services.share_library(user=request.user, library=library, departments=departments)
    return redirect("library", library.id)


@require_POST
def validate(request: Request, library_id: UUID) -> HttpResponse:
    library, form = _to_change(request, library_id, Action.REGISTER), SettingsForm(request.POST, with_fusion=False)
    with showing_refusal(request):
        if not form.is_valid():
            name, errors = next(iter(form.errors.items()))
            raise InputError(f"{form[name].label}: {errors[0]}")
        started = services.request_validation(user=request.user, version=library.current, settings=form.record())
        return redirect("atlas_validation", started.id)
    return redirect("library", library.id)


@require_POST
def remove_atlas(request: Request, atlas_id: UUID) -> HttpResponse:
    atlas = selectors.get_atlas(request.user, atlas_id)
    with showing_refusal(request):
        services.remove_atlas(user=request.user, atlas=atlas)
    return redirect("library", atlas.library_id)


@require_POST
def erase_atlas(request: Request, atlas_id: UUID) -> HttpResponse:
    atlas = selectors.get_atlas(request.user, atlas_id)
    services.erase_atlas(user=request.user, atlas=atlas)
    return redirect("library", atlas.library_id)


def _to_change(request: Request, library_id: UUID, action: Action) -> Library:
    library = selectors.get_library(request.user, library_id)
    require(request.user, action, library.department_id)
    return library
