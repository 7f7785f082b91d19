"""Atlas libraries, their validations, and segmentations."""

from isowarp_web.routing import page
from isowarp_web.views import atlas_validations, atlases, segmentations

urlpatterns = [
    page("atlas-libraries/", atlases.libraries, "libraries"),
    page("atlas-libraries/<uuid:library_id>/", atlases.library, "library"),
    page("atlas-libraries/<uuid:library_id>/import/", atlases.import_atlases, "import_atlases"),
    page("atlas-libraries/<uuid:library_id>/names/", atlases.map_names, "map_names"),
    page("atlas-libraries/<uuid:library_id>/share/", atlases.share, "share_library"),
    page("atlas-libraries/<uuid:library_id>/validate/", atlases.validate, "validate_library"),
    page("atlases/<uuid:atlas_id>/remove/", atlases.remove_atlas, "remove_atlas"),
    page("atlases/<uuid:atlas_id>/erase/", atlases.erase_atlas, "erase_atlas"),
    page("atlas-validations/<uuid:validation_id>/", atlas_validations.validation, "atlas_validation"),
    page("patients/<uuid:patient_id>/add-atlas/", atlases.new_atlas, "new_atlas"),
    page("patients/<uuid:patient_id>/segment/", segmentations.new_segmentation, "new_segmentation"),
    page("segmentations/<uuid:segmentation_id>/", segmentations.segmentation, "segmentation"),
    page(
        "segmentations/<uuid:segmentation_id>/atlases/<int:atlas_number>/",
        segmentations.atlas_contours,
        "atlas_contours",
    ),
]
