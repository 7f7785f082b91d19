"""Registrations, and the viewer's data."""

from isowarp_web.routing import page
from isowarp_web.views import registrations, slices

urlpatterns = [
    page("patients/<uuid:patient_id>/register/", registrations.new_registration, "new_registration"),
    page("volumes/<uuid:volume_id>/slice/", slices.volume_slice, "volume_slice"),
    page("structure-sets/<uuid:structure_set_id>/contours/", slices.contours, "contours"),
    page("regs/<uuid:reg_id>/import/", registrations.import_reg, "import_reg"),
    page("registrations/<uuid:registration_id>/", registrations.registration, "registration"),
    page("registrations/<uuid:registration_id>/rerun/", registrations.rerun, "rerun"),
    page("registrations/<uuid:registration_id>/compare/<uuid:other_id>/", registrations.compare, "compare"),
    page("results/<uuid:result_id>/slice/", slices.result_slice, "result_slice"),
    page("results/<uuid:result_id>/contours/", slices.result_contours, "result_contours"),
]
