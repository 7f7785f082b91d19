from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from isowarp_platform.accounts.erasing import erase_patient, prospect_of_erasing
from isowarp_platform.patients.selectors import get_patient
from isowarp_web.forms.people import ErasureForm
from isowarp_web.views.requests import Request, posted, showing_refusal


def erase(request: Request, patient_id: UUID) -> HttpResponse:
    patient = get_patient(request.user, patient_id)
    prospect, form = prospect_of_erasing(request.user, patient), ErasureForm(posted(request), patient)
    if form.is_valid():
        with showing_refusal(request, form):
            erase_patient(user=request.user, patient=patient, ground=form.cleaned_data["ground"])
            messages.success(request, "The patient is erased.")
            return redirect("patients")
    return render(request, "isowarp/erase.html", {"patient": patient, "prospect": prospect, "form": form})
