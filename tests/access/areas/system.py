from tests.access.rules import ADMINS, listing

API_RULES = {"GET /system": listing(ADMINS)}
PAGE_RULES = {"system": ("get", {"admin", "outsider"})}
