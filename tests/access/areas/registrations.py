from isowarp_platform.registrations.services import rerun_registration
from tests.access.rules import ADMINS, ALL, MEMBERS, REQUESTERS, Rule, listing
from tests.support.reviewable import finish

PAIR = {"fixed_id": "{volume_id}", "moving_id": "{moving_id}"}
API_RULES = {
    "GET /registrations": listing(),
    "POST /registrations": Rule(REQUESTERS, PAIR),
    "GET /registrations/{registration_id}": Rule(ALL),
    "POST /registrations/{registration_id}/reruns": Rule(REQUESTERS),
    "POST /registrations/import": Rule(REQUESTERS, PAIR | {"reg_id": "{reg_id}"}),
    "POST /landmarks/read": listing(REQUESTERS),
    "GET /departments/{department_id}/tolerances": Rule(ALL),
    "POST /departments/{department_id}/tolerances": Rule(
        ADMINS, {"values": {"dice": 0.7}, "reason": "Walk", "supersedes": 0}
    ),
}
PAGE_RULES = {
    "volume_slice": ("get", MEMBERS),
    "new_registration": ("get", MEMBERS - {"auditor"}),
    "import_reg": ("get", MEMBERS - {"auditor"}),
    "contours": ("get", MEMBERS),
    "result_contours": ("get", MEMBERS),
    "registration": ("get", MEMBERS),
    "rerun": ("post", MEMBERS - {"auditor"}),
    "compare": ("get", MEMBERS),
    "result_slice": ("get", MEMBERS),
    "tolerances": ("get", ADMINS | {"outsider"}),
    "department_tolerances": ("get", ADMINS),
}


def rows(site, known):
    """A second result for the same pair, to compare the first with."""
    return {"other": finish(rerun_registration(user=None, earlier=known["registration"], method={"name": "rigid"}))}
