"""Fill the installation that the environment names for `benchmarks.load`, and print its sessions and patients."""

import json
import sys

from isowarp_platform.startup import prepare

PATIENTS, EVENTS = 1_000, 50_000


def fill(users: int) -> dict:
    from django.conf import settings
    from django.db import connection, transaction
    from django.test import Client

    from isowarp_platform.accounts.models import Role, User
    from isowarp_platform.accounts.services import create_token, set_roles
    from isowarp_platform.patients.models import Patient
    from tests.support.crowd import Crowd
    from tests.support.platform import Site, add_user

    def session(user: User) -> str:
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client.session.session_key

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # Nobody types these passwords.
    with transaction.atomic():
        site, roles = Site.create(), (Role.REVIEWER, Role.AUDITOR)
        crowd = Crowd(site)
        crowd.add_patients(PATIENTS)
        crowd.add_events(EVENTS)
        people = [add_user(site.department, f"user-{number}", *roles) for number in range(users)]
        for member in people:
            set_roles(user=None, member=member, department=site.other_department, roles=roles)
        tokens = {one.username: create_token(user=one, name="load")[1] for one in (site.admin, site.outsider)}
        sessions, uploaders = list(map(session, people)), [session(site.admin), session(site.outsider)]
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # As the server would have, over the years.
    patients = Patient.objects.order_by("created_at").values_list("id", flat=True)
    return {"tokens": tokens, "sessions": sessions, "uploaders": uploaders, "patients": list(map(str, patients))}


if __name__ == "__main__":
    prepare()
    print(json.dumps(fill(int(sys.argv[1]))))
