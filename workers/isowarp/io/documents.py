"""JSON from outside: a request's body, or a file of settings. What it returns can be stored and computed with."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from isowarp.errors import InputError
from isowarp.io import limits

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
"""JSON can spell a NUL or half a surrogate pair, which databases cannot store."""
_LARGEST = 1e300


def read_json(path: str | Path, what: str, most_bytes: int = limits.MAX_SETTINGS_BYTES) -> Any:
    """`what` names the file in a refusal, as in "the profile"."""
    return parse_json(limits.read_bytes(path, what, most_bytes), what)


def parse_json(content: bytes | str, what: str) -> Any:
    subject = what[0].upper() + what[1:]
    too_deep = InputError(f"{subject} is nested more than {limits.MAX_JSON_DEPTH} deep.")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
            raise InputError(f"{subject} sets {name[:40]} twice.")
        return members

    try:
        document = json.loads(content, object_pairs_hook=without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{subject} is not valid JSON, at line {error.lineno}, column {error.colno}.") from None
    except ValueError:  # bytes that are no text, or a number of thousands of digits
        raise InputError(f"{subject} is not valid JSON in UTF-8.") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(limits.MAX_JSON_DEPTH + 1):
        if not (level := [inner for value in level for inner in _inside(value, subject)]):
            return document
    raise too_deep


def _inside(value: Any, subject: str) -> list[Any]:
    """A list's items or an object's names and values; nothing for a single value, which is checked."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise InputError(f"{subject} holds a NUL or half of a surrogate pair, which is not text.")
    if isinstance(value, int | float) and not abs(value) < _LARGEST:
        raise InputError(f"{subject} holds NaN, an infinity or a number that is far too large.")
    return []
