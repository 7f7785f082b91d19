from tests.access.rules import ADMINS, ALL, ANYONE, Rule, listing

NEW_USER = {"department_id": "{department_id}", "username": "new", "password": "long-and-unusual", "roles": ["auditor"]}
API_RULES = {
    "GET /me": listing(),
    "GET /departments": listing(),
    "POST /departments": listing(ADMINS, {"name": "New"}),
    "GET /users": listing(),
    "POST /users": Rule(ADMINS, NEW_USER),
    "PUT /users/{user_id}/roles": Rule(ADMINS, {"department_id": "{department_id}", "roles": []}, refusal=404),
    "PUT /users/{user_id}/active": Rule(ADMINS, {"is_active": False}, refusal=404),
    "PUT /users/{user_id}/password": Rule(ADMINS, {"password": "long-and-unusual"}, refusal=404),
    "GET /tokens": listing(),
    "POST /tokens": listing(ALL, {"name": "script"}),
    "DELETE /tokens/{token_id}": Rule(ADMINS, refusal=404),
    "GET /audit": listing({"auditor", "admin"}),
}
PAGE_RULES = {
    "sign_in": ("get", ANYONE),
    "sign_out": ("post", ANYONE),
    "password": ("get", ANYONE),
    "tokens": ("get", ANYONE),
    "revoke_token": ("post", {"uploader", "admin"}),
    "audit": ("get", {"auditor", "admin", "outsider"}),
}
