"""Values that people type and programs send by mistake, and the depth to which the property tests try them."""

import socket
import traceback
from contextlib import contextmanager
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, settings

TEXTS = (
    *(
        "",
        " ",
        "a\0b",
        "x" * 70,
        "x" * 600,
        "x" * 20_000,
        "a b " * 600,
        "Å😀\u202e",
        "a\r\nb",
        "%_\\'\"",
        "<b>",
        "../x",
    ),
    *("0", "-1", "1,5", "²", "٣", "1e308", "-1e308", "1e-320", "1e999", "nan", "9" * 30, "9" * 5_000, str(2**31)),
    *("0001-01-01", "9999-12-31", "2026-02-30", "0001-01-01T00:00+23:00", "9999-12-31T23:59-23:00", "1-99999999999"),
    "00000000-0000-0000-0000-000000000000",
)
NUMBERS = (0, -1, 0.5, 40_000, 2**31, 2**63, -(2**63) - 1, 10**30, 1e-320, 1e39, 1e299, -1e299)
SHAPES = (None, True, [], {}, [[]], [None], {"name": []}, {"": ""})


def examples(quick):
    """As many as that in the suite, and more in proportion under `--hypothesis-profile deep`."""
    return quick * settings().max_examples // settings.get_profile("quick").max_examples


def trying(quick):
    """Settings for a test whose examples share a fixture, and whose failures say enough without shrinking."""
    return settings(max_examples=examples(quick), suppress_health_check=list(HealthCheck), phases=[Phase.generate])


@contextmanager
def offline():
    """No made-up host is ever looked up or called."""
    refuse = {"side_effect": AssertionError("A request tried to open a connection.")}
    with patch.object(socket, "getaddrinfo", **refuse), patch.object(socket.socket, "connect", **refuse):
        yield


def where(error):
    """An exception and the line of ours that it came through last, so that one fault is listed once."""
    ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "/isowarp" in frame.filename][-1:]
    return " at ".join([type(error).__name__, *(f"{frame.filename}:{frame.lineno}" for frame in ours)])
