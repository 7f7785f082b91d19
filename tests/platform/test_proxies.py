from ipaddress import ip_network

import pytest
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware

from isowarp_platform.proxies import believing_proxies


@pytest.fixture
def ask(rf, settings):
    settings.PROXIES, settings.SECURE_SSL_REDIRECT = [ip_network("192.0.2.0/28"), ip_network("::1")], True
    handler = believing_proxies(SecurityMiddleware(lambda request: HttpResponse(request.META["REMOTE_ADDR"])))

    def answer(peer, forwarded=None):
        return handler(rf.get("/", REMOTE_ADDR=peer, headers={"X-Forwarded-For": forwarded} if forwarded else {}))

    return answer


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "198.51.100.7", "198.51.100.7"),
        ("192.0.2.1", "made up, 203.0.113.9, 198.51.100.7", "198.51.100.7"),
        ("192.0.2.1", "198.51.100.7, 192.0.2.2", "198.51.100.7"),
        ("192.0.2.1", "198.51.100.7:50123", "198.51.100.7"),
        ("192.0.2.1", "::ffff:198.51.100.7", "198.51.100.7"),
        ("::1", "[2001:db8::7]:50123", "2001:db8::7"),
        ("::1", "2001:db8::7", "2001:db8::7"),
        ("192.0.2.1", None, "192.0.2.1"),
    ],
)
def test_the_client_is_the_last_address_that_is_no_proxy(ask, peer, forwarded, client):
    assert ask(peer, forwarded).text == client


def test_only_a_known_proxy_may_name_a_client_and_only_by_address(ask):
    stranger = ask("192.0.2.16", "198.51.100.7")
    assert (stranger.status_code, "ISOWARP_PROXIES" in stranger.text) == (400, True)
    assert ask("192.0.2.1", "198.51.100.7, unknown").status_code == 400


def test_a_request_that_goes_round_the_proxy_is_sent_to_https(ask):
    assert ask("198.51.100.7")["Location"] == "https://testserver/"
