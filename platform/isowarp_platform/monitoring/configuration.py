"""The environment's settings for logs and metrics. Django's settings import it, so it imports nothing of Django."""

import os
from typing import Any

from isowarp.errors import InputError
from isowarp_platform import environment

OWN_LOGGERS = ("isowarp_platform", "isowarp_workers", "isowarp_web", "isowarp_cli")
SHORTEST_TOKEN = 16


def metrics_token() -> str:
    if 0 < len(token := environment.secret("ISOWARP_METRICS_TOKEN").strip()) < SHORTEST_TOKEN:
        raise InputError(f"ISOWARP_METRICS_TOKEN must have at least {SHORTEST_TOKEN} characters.")
    return token


def logging_settings() -> dict[str, Any]:
    is_json = _choice("ISOWARP_LOG_FORMAT", "text", ("text", "json")) == "json"
    level = _choice("ISOWARP_LOG_LEVEL", "info" if is_json else "warning", ("info", "warning", "error")).upper()
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"safe": {"class": f"{__package__}.logs.{'JsonLines' if is_json else 'TextLines'}"}},
        "handlers": {
            "console": {"class": "logging.StreamHandler", "formatter": "safe"},
            "nowhere": {"class": "logging.NullHandler"},
        },
        "root": {"handlers": ["console"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            **{name: {"level": level} for name in OWN_LOGGERS},
            "django": {"handlers": [], "level": "ERROR"},
            "axes": {"level": "ERROR"},
            "waitress.queue": {"level": "ERROR"},
            # These warn of every odd value in a file or from a peer. Without a handler, Python would print the text.
            **{
                name: {"handlers": ["nowhere"], "propagate": False}
                for name in ("pydicom", "pynetdicom", "python_multipart")
            },
        },
    }


def _choice(variable: str, default: str, choices: tuple[str, ...]) -> str:
    if (given := os.environ.get(variable, "").strip().lower() or default) not in choices:
        raise InputError(f"{variable} must be {', '.join(choices[:-1])} or {choices[-1]}.")
    return given
