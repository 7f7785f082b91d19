import io
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile

from isowarp_platform.atlases import services, versions
from isowarp_platform.atlases.models import Atlas
from isowarp_platform.atlases.opinions import write_opinion
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.results.services import publish_result
from tests.access.rules import ADMINS, ALL, ANYONE, MEMBERS, REQUESTERS, UPLOADERS, Rule, listing

NUMBER = 7310482965
"""Long, so that no answer holds it by chance."""


def send_zip(client, path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("images/", "")
    return client.post(path, {"file": SimpleUploadedFile("atlases.zip", content.getvalue())})


LIBRARY = "/atlas-libraries/{library_id}"
API_RULES = {
    "GET /atlas-libraries": listing(),
    "POST /atlas-libraries": Rule(UPLOADERS, {"department_id": "{department_id}", "name": "Pelvis"}),
    f"GET {LIBRARY}": Rule(ALL),
    f"GET {LIBRARY}/versions": Rule(ALL),
    f"GET {LIBRARY}/atlases": Rule(ALL),
    f"POST {LIBRARY}/atlases": Rule(UPLOADERS, {"volume_id": "{moving_id}", "structure_ids": ["{structure_id}"]}),
    f"POST {LIBRARY}/imports": Rule(UPLOADERS, send=send_zip),
    "POST /atlases/{atlas_id}/remove": Rule(UPLOADERS),
    "DELETE /atlases/{atlas_id}": Rule(ADMINS),
    f"GET {LIBRARY}/names": Rule(ALL),
    f"PUT {LIBRARY}/names": Rule(UPLOADERS, {"names": {"Secret": "Gland"}}),
    f"GET {LIBRARY}/sharing": Rule(ALL),
    f"PUT {LIBRARY}/sharing": Rule(ADMINS, {"departments": []}),
    f"POST {LIBRARY}/validations": Rule(REQUESTERS),
    f"GET {LIBRARY}/validations": Rule(ALL),
    "GET /atlas-validations/{validation_id}": Rule(ALL),
    "POST /segmentations": Rule(REQUESTERS, {"volume_id": "{volume_id}", "library_id": "{library_id}"}),
    "GET /segmentations": listing(),
    "GET /segmentations/{segmentation_id}": Rule(ALL),
}
PAGE_RULES = {
    "libraries": ("get", ANYONE),
    "library": ("get", MEMBERS),
    "import_atlases": ("post", UPLOADERS),
    "map_names": ("post", UPLOADERS),
    "share_library": ("post", ADMINS),
    "validate_library": ("post", REQUESTERS),
    "remove_atlas": ("post", UPLOADERS),
    "erase_atlas": ("post", ADMINS),
    "atlas_validation": ("get", MEMBERS),
    "new_atlas": ("get", UPLOADERS),
    "new_segmentation": ("get", REQUESTERS),
    "segmentation": ("get", MEMBERS),
    "atlas_contours": ("get", MEMBERS),
}


def rows(site, known):
    library = services.create_library(user=None, department=site.department, name="Secret")
    atlases = [Atlas(kind="CT", structure_names=["Secret"], sha256=letter, file_name="Secret") for letter in "abc"]
    version = versions.add_atlases(None, library, atlases)
    segmentation = services.request_segmentation(user=None, volume=known["volume"], version=version)
    attempt = claim(segmentation.job_id)
    write_opinion(attempt.scratch / "viewer", NUMBER, {})
    details = {"comparisons": [], "atlases": [], "left_out": {}}
    signed = {"input_hashes": {}, "settings": {}, "device": "cpu", "measurements": [], "details": details}
    publish_result(attempt=attempt, folder=attempt.scratch, status="succeeded", **signed)
    return {
        "library": library,
        "atlas": atlases[0],
        "validation": services.request_validation(user=None, version=version, settings={"most_atlases": 2}),
        "segmentation": segmentation,
        "atlas_number": str(NUMBER),
    }
