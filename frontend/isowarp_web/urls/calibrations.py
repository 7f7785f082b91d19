"""Calibration studies and operating points."""

from isowarp_web.routing import page
from isowarp_web.views import calibrations

STUDY = "calibration-studies/<uuid:calibration_study_id>/"
CALIBRATION = "calibrations/<uuid:calibration_id>/"

urlpatterns = [
    page("calibrations/", calibrations.calibrations, "calibrations"),
    page("calibration-studies/new/", calibrations.new_study, "new_study"),
    page(STUDY, calibrations.study, "study"),
    page(f"{STUDY}files/<str:study_file>", calibrations.download_study, "download_study"),
    page(f"{STUDY}choose/", calibrations.choose_point, "choose_point"),
    page(f"{CALIBRATION}calibration.json", calibrations.download_calibration, "download_calibration"),
    page(f"{CALIBRATION}activate/", calibrations.activate, "activate_calibration"),
    page(f"{CALIBRATION}deactivate/", calibrations.deactivate, "deactivate_calibration"),
]
