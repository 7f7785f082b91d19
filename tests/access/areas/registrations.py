from tests.access.rules import ALL, MEMBERS, REQUESTERS, Rule, listing

PAIR = {"fixed_id": "{volume_id}", "moving_id": "{moving_id}"}
API_RULES = {
    "GET /registrations": listing(),
    "POST /registrations": Rule(REQUESTERS, PAIR),
    "GET /registrations/{registration_id}": Rule(ALL),
    "POST /registrations/import": Rule(REQUESTERS, PAIR | {"reg_id": "{reg_id}"}),
    "POST /landmarks/read": listing(REQUESTERS),
}
PAGE_RULES = {
    "volume_slice": ("get", MEMBERS),
    "new_registration": ("get", MEMBERS - {"auditor"}),
    "import_reg": ("get", MEMBERS - {"auditor"}),
    "contours": ("get", MEMBERS),
    "result_contours": ("get", MEMBERS),
    "registration": ("get", MEMBERS),
    "result_slice": ("get", MEMBERS),
}
