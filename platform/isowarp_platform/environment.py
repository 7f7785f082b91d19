"""The settings that come from environment variables and need checking. A wrong one stops Isowarp with one sentence."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import dj_database_url

from isowarp.errors import InputError

ON, OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
POSTGRESQL_OPTIONS = {
    "application_name": "isowarp",
    "connect_timeout": 5,
    # Left to the system, either end waits two hours for one that lost power, which may hold the audit trail's lock.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "options": "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=3"
    # Compiling a query takes far longer than any page's query does.
    " -c jit=off",
}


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


def switch(variable: str, *, default: bool) -> bool:
    """A word that is not understood must not quietly leave a protection off."""
    given = os.environ.get(variable, "").strip().lower()
    if given not in ("", *ON, *OFF):
        raise InputError(f"{variable} must be 1 or 0.")
    return given in ON if given else default


def words(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def secret(variable: str) -> str:
    """The variable's value, or the content of the file that `<variable>_FILE` names."""
    if not (path := os.environ.get(f"{variable}_FILE")):
        return os.environ.get(variable, "")
    if os.environ.get(variable):
        raise InputError(f"Set either {variable} or {variable}_FILE, not both.")
    try:
        content = Path(path).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError):
        raise InputError(f"{variable}_FILE names {path}, which cannot be read as text.") from None
    if not content:
        raise InputError(f"{variable}_FILE names {path}, which is empty.")
    return content


def host_names() -> list[str]:
    names = words("ISOWARP_HOSTS")
    if any("/" in name or ":" in name.rpartition("]")[2] for name in names):
        raise InputError("ISOWARP_HOSTS takes names without https:// or a port, and IPv6 addresses in brackets.")
    return names


def proxies(*, https: bool) -> list[IPv4Network | IPv6Network]:
    if (given := words("ISOWARP_PROXIES")) and not https:
        raise InputError("ISOWARP_PROXIES needs ISOWARP_HTTPS=1.")
    try:
        return [ip_network(one) for one in given or ("127.0.0.1", "::1")]
    except ValueError:
        raise InputError("ISOWARP_PROXIES takes IP addresses or networks, such as 192.0.2.7,192.0.2.64/28.") from None


def time_zone() -> str:
    try:
        return ZoneInfo(os.environ.get("ISOWARP_TIME_ZONE", "").strip() or "UTC").key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError("ISOWARP_TIME_ZONE must name a time zone, such as Europe/Amsterdam.") from None


def database() -> dict[str, Any] | None:
    """Django's settings for the database that was named, if any. No message quotes the URL, which holds a password."""
    if not (url := secret("ISOWARP_DATABASE_URL").strip()):
        return None
    try:
        if urlsplit(url).scheme not in ("postgres", "postgresql", "pgsql", "sqlite"):
            raise ValueError
        found = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
    except ValueError:
        raise InputError(
            "ISOWARP_DATABASE_URL must look like postgres://user:password@host/name, "
            "with any punctuation in the password percent-encoded."
        ) from None
    if found["ENGINE"] == "django.db.backends.postgresql":
        _require_extra("psycopg", "postgresql", "PostgreSQL")
        given: Any = found.get("OPTIONS", {})
        if not found["NAME"] and "service" not in given:
            raise InputError("ISOWARP_DATABASE_URL must end in the database's name.")
        found["OPTIONS"] = POSTGRESQL_OPTIONS | given
    return found


def broker_url() -> str:
    url = secret("ISOWARP_BROKER_URL").strip()
    if url and "://" not in url:
        raise InputError("ISOWARP_BROKER_URL must look like redis://host:6379/0 or amqp://user:password@host/.")
    if url.startswith(("redis", "sentinel")):
        _require_extra("redis", "redis", "Redis")
    return url


def identity_provider() -> Provider | None:
    issuer, client_id, claim, label = (
        os.environ.get(f"ISOWARP_OIDC_{name}", "").strip() for name in ("ISSUER", "CLIENT_ID", "CLAIM", "LABEL")
    )
    if not issuer and not client_id:
        return None
    if not issuer or not client_id:
        raise InputError("Single sign-on needs both ISOWARP_OIDC_ISSUER and ISOWARP_OIDC_CLIENT_ID.")
    # The ID token is trusted because it comes straight from the provider, so that connection must be authenticated.
    address = urlsplit(issuer)
    if address.scheme != "https" and (address.scheme, address.hostname) != ("http", "127.0.0.1"):
        raise InputError("ISOWARP_OIDC_ISSUER must be an address that starts with https://.")
    _require_extra("allauth", "oidc", "Single sign-on")
    client_secret = secret("ISOWARP_OIDC_CLIENT_SECRET").strip()
    return Provider(
        issuer.rstrip("/"), client_id, client_secret, claim or "preferred_username", label or "single sign-on"
    )


def _require_extra(module: str, extra: str, feature: str) -> None:
    if not find_spec(module):
        raise InputError(f"{feature} needs the extra `{extra}`: in Isowarp's folder, run pip install '.[{extra}]'.")
