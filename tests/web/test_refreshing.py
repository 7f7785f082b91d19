import re

from tests.support.reviewable import add_patient, add_queued, finish


def test_lists_refresh_quickly_only_for_whoever_waits(site, signed_in):
    def intervals(username):
        pages = (signed_in(username).get(path).text for path in ("/", "/results/"))
        return [re.findall(r'id="rows"[^>]*hx-trigger="every (\w+)"', page) for page in pages]

    registration = add_queued(site, add_patient(site))
    assert (intervals("uploader"), intervals("reviewer")) == ([["1s"], ["1s"]], [["10s"], ["10s"]])
    finish(registration)
    assert intervals("uploader") == [["10s"], []]
