"""Uploads, patients and their data."""

from isowarp_web.routing import page
from isowarp_web.views import patients, uploads, volumes

urlpatterns = [
    page("uploads/", uploads.new_upload, "new_upload"),
    page("uploads/<uuid:upload_id>/", uploads.upload, "upload"),
    page("conflicts/<uuid:conflict_id>/resolve/", uploads.resolve, "resolve_conflict"),
    page("patients/", patients.patients, "patients"),
    page("patients/<uuid:patient_id>/", patients.patient, "patient"),
    page("volumes/<uuid:volume_id>/", volumes.volume, "volume"),
    page("structure-sets/<uuid:structure_set_id>/attach/", patients.attach, "attach"),
    page("doses/<uuid:dose_id>/", volumes.dose, "dose"),
    page("doses/<uuid:dose_id>/histograms/", volumes.compute_histograms, "compute_histograms"),
]
