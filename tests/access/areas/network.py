from tests.access.rules import ADMINS, ALL, ANYONE, REQUESTERS, UPLOADERS, Rule, listing

CALLER = {"name": "Scanner", "ae_title": "SCANNER", "address": "127.0.0.1"}
DESTINATION = {"name": "Planning", "ae_title": "PLANNING", "host": "127.0.0.1", "port": 11112}
API_RULES = {
    "POST /departments/{department_id}/dicomweb/studies": Rule(UPLOADERS),
    "POST /departments/{department_id}/dicomweb/studies/{study_uid}": Rule(UPLOADERS),
    "GET /callers": listing(ADMINS),
    "POST /callers": Rule(ADMINS, CALLER | {"department_id": "{department_id}"}),
    "PUT /callers/{caller_id}": Rule(ADMINS, CALLER, refusal=404),
    "DELETE /callers/{caller_id}": Rule(ADMINS, refusal=404),
    "GET /destinations": listing(),
    "POST /destinations": Rule(ADMINS, DESTINATION | {"department_id": "{department_id}"}),
    "PUT /destinations/{destination_id}": Rule(ADMINS, DESTINATION),
    "DELETE /destinations/{destination_id}": Rule(ADMINS),
    "POST /destinations/{destination_id}/echo": Rule(ADMINS),
    "GET /results/{result_id}/sendings": Rule(ALL),
    "POST /results/{result_id}/sendings": Rule(REQUESTERS, {"destination_id": "{destination_id}"}),
    "GET /sendings": listing(),
    "GET /sendings/{sending_id}": Rule(ALL),
}
PAGE_RULES = {
    "sendings": ("get", ANYONE),
    "network": ("get", {"admin", "outsider"}),
    "new_caller": ("get", {"admin", "outsider"}),
    "caller": ("get", {"admin"}),
    "remove_caller": ("post", {"admin"}),
    "new_destination": ("get", {"admin", "outsider"}),
    "destination": ("get", {"admin"}),
    "remove_destination": ("post", {"admin"}),
    "check_destination": ("post", {"admin"}),
}
