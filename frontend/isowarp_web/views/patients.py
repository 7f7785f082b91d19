from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.audit.services import record_view
from isowarp_platform.patients.selectors import get_patient, list_conflicts, list_patients, list_studies, list_volumes
from isowarp_platform.radiotherapy.models import RtKind, RtObject
from isowarp_platform.radiotherapy.selectors import get_rt_object, list_rt_objects
from isowarp_platform.radiotherapy.services import attach_structure_set
from isowarp_platform.worklist import list_result_jobs
from isowarp_web.forms.filters import PatientListFilter
from isowarp_web.views.requests import Request, computation_page, page_of, posted_choice, showing_refusal


def patients(request: Request) -> HttpResponse:
    form = PatientListFilter(request.POST, departments=list_departments(request.user))
    page = page_of(request, form.apply(list_patients, request.user))
    return render(request, "isowarp/patients.html", {"form": form, "page": page})


def patient(request: Request, patient_id: UUID) -> HttpResponse:
    user, patient = request.user, get_patient(request.user, patient_id)
    record_view(user=user, patient=patient)
    uploaded = list(list_rt_objects(user, patient=patient).prefetch_related("registrations__job"))
    by_kind = {kind: [one for one in uploaded if one.kind == kind] for kind in RtKind}
    volumes = list(list_volumes(user, patient))
    listed = {one.series_id for one in uploaded}
    studies = [
        (study, [one for one in study.series.all() if one.id not in listed]) for study in list_studies(user, patient)
    ]
    context = {
        "patient": patient,
        "studies": [(study, all_series) for study, all_series in studies if all_series],
        "volumes": volumes,
        "volume_count": len(volumes),
        **computation_page(request, list_result_jobs(user, patient_id=patient.id)),
        "conflicts": list_conflicts(user, unresolved=True).filter(patient=patient),
        "structure_sets": by_kind[RtKind.STRUCTURES],
        "plans": _with_doses(by_kind[RtKind.PLAN], by_kind[RtKind.DOSE]),
        "has_doses": bool(by_kind[RtKind.DOSE]),
        "regs": by_kind[RtKind.REGISTRATION],
    }
    return render(request, "isowarp/patient.html", context)


@require_POST
def attach(request: Request, structure_set_id: UUID) -> HttpResponse:
    structure_set = get_rt_object(request.user, structure_set_id)
    require(request.user, Action.UPLOAD, structure_set.patient.department_id)
    volumes = list_volumes(request.user, structure_set.patient)
    with showing_refusal(request):
        volume = posted_choice(request, "volume", volumes, "Choose the series that the structures were drawn on.")
        job = attach_structure_set(user=request.user, structure_set=structure_set, volume=volume)
        return redirect("upload", job.subject_id)
    return redirect("patient", structure_set.patient_id)


def _with_doses(plans: list[RtObject], doses: list[RtObject]) -> list[tuple[RtObject | None, list[RtObject]]]:
    """Each plan with its doses, and then under None those whose plan is not here."""
    orphans = [dose for dose in doses if dose.plan not in plans]
    grouped: list[tuple[RtObject | None, list[RtObject]]] = [
        (plan, [dose for dose in doses if dose.plan == plan]) for plan in plans
    ]
    return [*grouped, (None, orphans)] if orphans else grouped
