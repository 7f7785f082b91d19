"""Every form and filter that the pages show, sent back with an awkward value in one field: no server error."""

import random
from collections import Counter
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from isowarp_platform.accounts.models import Role
from tests.access.rules import gathered
from tests.support.awkward import TEXTS, examples, offline, where
from tests.support.platform import add_user

RULES = gathered("PAGE_RULES")
SLICE = {"channels": "fixed", "axis": "0", "index": "0"}
FILE = object()


class Forms(HTMLParser):
    """Each form, and each link with a query, as its method, its address and what a browser would send."""

    def __init__(self, address, text):
        super().__init__()
        self.address, self.found, self.fields, self.menu = address, [], {}, None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        name = has.get("name")
        if tag == "form":
            self.fields = {}
            action = urlsplit(has.get("action") or has.get("hx-post") or self.address).path
            self.found.append(
                ("post" if "hx-post" in has or has.get("method") == "post" else "get", action, self.fields)
            )
        elif tag == "a" and (link := urlsplit(has.get("href"))).query and not link.netloc:
            self.found.append(("get", link.path or self.address, dict(parse_qsl(link.query))))
        elif tag == "select":
            self.menu = name
        elif tag == "option" and self.menu and ("selected" in has or self.menu not in self.fields):
            self.fields[self.menu] = has.get("value", "")
        elif tag in ("input", "textarea", "button") and name and name != "csrfmiddlewaretoken":
            unfilled = "on" if has.get("type") == "checkbox" else "1" * ("required" in has)
            self.fields.setdefault(name, FILE if has.get("type") == "file" else has.get("value") or unfilled)


def test_no_value_in_a_form_or_a_filter_causes_a_server_error(site, addresses):
    client, faults, statuses = Client(), {}, Counter()
    client.force_login(add_user(site.department, "everything", *Role))
    session = client.cookies.output(attrs=[], header="", sep=";")

    def send(method, address, data):
        client.cookies.load(session)  # One of the forms signs out.
        with transaction.atomic():
            response = getattr(client, method)(address, data)
            response.body = response.getvalue()
            transaction.set_rollback(True)
        statuses[response.status_code] += 1
        return response

    with offline():
        forms = [("get", addresses[name], SLICE) for name in ("volume_slice", "result_slice")]
        for name in (name for name, rule in RULES.items() if rule[0] == "get"):
            if (page := send("get", addresses[name], {})).get("Content-Type", "").startswith("text/html"):
                forms += Forms(addresses[name], page.text).found
        by_field = {(method, address, name): fields for method, address, fields in forms for name in fields}
        cases = [(*place, fields, text) for place, fields in by_field.items() for text in TEXTS]
        for method, address, name, fields, text in random.Random(0).sample(cases, min(examples(50), len(cases))):
            value = SimpleUploadedFile("points.csv", text.encode()) if fields[name] is FILE else text
            try:
                send(
                    method, address, {key: given for key, given in fields.items() if given is not FILE} | {name: value}
                )
            except Exception as error:
                faults.setdefault(where(error), f"{error!s:.200} <- {method} {address} {name}={text!r:.40}")
    print(f"{len(by_field)} fields of the pages answered {dict(sorted(statuses.items()))}")
    assert not faults, "\n".join(f"{fault}: {detail}" for fault, detail in faults.items())
    assert len(by_field) > 200
    assert statuses[200] + statuses[302] > statuses.total() / 2
