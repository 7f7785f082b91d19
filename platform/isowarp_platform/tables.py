"""Long lists as CSV or JSON downloads, sent as they are read."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from itertools import islice

from django.core.serializers.json import DjangoJSONEncoder
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from isowarp.io.records import as_text

Record = Mapping[str, object]
CHUNK_ROWS = 500


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"


def download(name: str, format: Format, columns: Sequence[str], records: Iterable[Record]) -> StreamingHttpResponse:
    content = _csv(columns, iter(records)) if format == Format.CSV else _json(records)
    response = StreamingHttpResponse(
        content, content_type="text/csv; charset=utf-8" if format == Format.CSV else "application/json"
    )
    response["Content-Disposition"] = content_disposition_header(True, f"{name}-{timezone.localdate()}.{format}") or ""
    return response


def _csv(columns: Sequence[str], records: Iterator[Record]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # Without the mark, Excel takes UTF-8 for a local code page.
    while chunk := list(islice(records, CHUNK_ROWS)):
        text = io.StringIO()
        csv.writer(text).writerows([_cell(record[column]) for column in columns] for record in chunk)
        yield text.getvalue()


def _cell(value: object) -> object:
    match value:
        case datetime():
            return timezone.localtime(value).isoformat(timespec="seconds")
        case list():
            return _cell("; ".join(map(str, value)))
        case dict():
            return _cell(json.dumps(value, ensure_ascii=False))
        case str():
            return as_text(value)
    return value


def _json(records: Iterable[Record]) -> Iterator[str]:
    yield "["
    for index, record in enumerate(records):
        yield ("," if index else "") + "\n" + json.dumps(record, cls=DjangoJSONEncoder, ensure_ascii=False)
    yield "\n]\n"
