"""Behind an HTTPS proxy: which requests came through it, and from whom."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase

from isowarp_platform.middleware import Handler


def believing_proxies(get_response: Handler) -> Handler:
    """The limits on guessing passwords and the audit trail go by address, so only a known proxy may name one."""

    def answer(request: HttpRequest) -> HttpResponseBase:
        peer, forwarded = request.META["REMOTE_ADDR"], request.headers.get("X-Forwarded-For")
        if _is_proxy(_address(peer)):
            if not (client := _client(forwarded or peer)):
                return _refusal("X-Forwarded-For holds something that is not an IP address.")
            request.META.update({"REMOTE_ADDR": str(client), "wsgi.url_scheme": "https"})
        elif forwarded:
            # Sending it on to HTTPS, like any other plain request, would go round in circles.
            return _refusal(f"This request came through {peer}, which is not among the proxies in ISOWARP_PROXIES.")
        return get_response(request)

    return answer


def _client(forwarded: str) -> IPv4Address | IPv6Address | None:
    """Each proxy appends its own peer. Whatever stands before the last stranger, that stranger may have made up."""
    hops = [_address(hop.strip()) for hop in forwarded.split(",")]
    return next((hop for hop in reversed(hops) if not _is_proxy(hop)), hops[0])


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """Some load balancers add the port, or give an IPv4 address in IPv6's form."""
    with suppress(ValueError):
        host = text if text.count(":") > 1 and not text.startswith("[") else urlsplit(f"//{text}").hostname or ""
        address = ip_address(host.partition("%")[0])
        return getattr(address, "ipv4_mapped", None) or address
    return None


def _is_proxy(address: IPv4Address | IPv6Address | None) -> bool:
    return address is not None and any(address in network for network in settings.PROXIES)


def _refusal(reason: str) -> HttpResponseBadRequest:
    return HttpResponseBadRequest(reason, content_type="text/plain")
