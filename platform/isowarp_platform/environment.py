"""The settings that come from environment variables and need checking. A wrong one stops Isowarp with one sentence."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from isowarp.errors import InputError


@dataclass(frozen=True)
class Provider:
    """An OpenID Connect identity provider."""

    issuer: str
    client_id: str
    secret: str = field(repr=False)
    claim: str
    label: str


def whole_number(variable: str, default: int, allowed: range) -> int:
    given = os.environ.get(variable, "").strip() or str(default)
    if not given.isdecimal() or int(given) not in allowed:
        raise InputError(f"{variable} must be a whole number from {allowed[0]} to {allowed[-1]}.")
    return int(given)


def identity_provider() -> Provider | None:
    issuer, client_id, secret, claim, label = (
        os.environ.get(f"ISOWARP_OIDC_{name}", "").strip()
        for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "CLAIM", "LABEL")
    )
    if not issuer and not client_id:
        return None
    if not issuer or not client_id:
        raise InputError("Single sign-on needs both ISOWARP_OIDC_ISSUER and ISOWARP_OIDC_CLIENT_ID.")
    # The ID token is trusted because it comes straight from the provider, so that connection must be authenticated.
    address = urlsplit(issuer)
    if address.scheme != "https" and (address.scheme, address.hostname) != ("http", "127.0.0.1"):
        raise InputError("ISOWARP_OIDC_ISSUER must be an address that starts with https://.")
    if not find_spec("allauth"):
        raise InputError("Single sign-on needs the extra `oidc`: pip install 'isowarp[oidc]'.")
    return Provider(issuer.rstrip("/"), client_id, secret, claim or "preferred_username", label or "single sign-on")
