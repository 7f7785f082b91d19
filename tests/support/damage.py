"""Ways to damage a valid file. Each takes its bytes and a `random.Random`, and returns other bytes."""

import gzip
import io
import json
import re
import struct
import zipfile

import pydicom
from pydicom.dataelem import RawDataElement

from tests.support.awkward import NUMBERS, SHAPES, TEXTS

UNDEFINED_LENGTH = 0xFFFFFFFF
WORDS = [text.encode() for text in TEXTS if len(text) < 6_000]
NUMERALS = [b"0", b"-1", b"2", b"0.5", b"1e-30", b"1e9", b"1e39", b"-1e308", b"nan", b"inf", b"70000", b"9" * 20, b"x"]
PACKED = [struct.pack("<h", value) for value in (0, 1, -1, 2, 7, 64, 32767)]
PACKED += [struct.pack("<f", value) for value in (0, -1, 1e-38, 3e38, float("nan"), float("inf"))]


def in_bytes(content, chance):
    """A changed, lost or repeated stretch, or an early end. Headers come first, so the start is favoured."""
    at = chance.randrange(min(len(content), chance.choice((160, 1_000, len(content)))) or 1)
    end = at + chance.choice((1, 2, 4, 30))
    packed = chance.choice(PACKED)
    aligned = at - at % len(packed)
    return chance.choice(
        (
            content[:at],
            content[:at] + content[end:],
            content[:end] + content[at:],
            content[:at] + chance.randbytes(end - at) + content[end:],
            *[content[:aligned] + packed + content[aligned + len(packed) :]] * 3,
        )
    )


def in_text(content, chance):
    """Another number or word, or a lost or repeated line."""
    pattern, others = chance.choice(
        [(rb"-?\d[\d.]*", NUMERALS)] * 3 + [(rb"\w+", WORDS), (rb"[ -~]+\n", [b""]), (rb"[ -~]+\n", None)]
    )
    if not (places := list(re.finditer(pattern, content[:2_000]))):
        return content
    found = chance.choice(places)
    return content[: found.start()] + (chance.choice(others) if others else 2 * found[0]) + content[found.end() :]


def in_json(content, chance):
    document = [json.loads(content)]

    def places(node):
        keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        return [place for key in keys for place in ((node, key), *places(node[key]))]

    node, key = chance.choice(places(document))
    if node is not document and chance.random() < 0.2:
        del node[key]
    else:
        node[key] = chance.choice(chance.choice((TEXTS, NUMBERS, SHAPES)))
    return json.dumps(document[0]).encode()


def in_dicom(content, chance):
    """A well-formed file in which one attribute, at any depth, is missing or wrong."""
    top = pydicom.dcmread(io.BytesIO(content))

    def places(dataset):
        for tag in list(dataset.keys()):
            yield dataset, tag
            if pydicom.datadict.dictionary_has_tag(tag) and pydicom.datadict.dictionary_VR(tag) == "SQ":
                yield from (place for item in dataset[tag].value[:2] for place in places(item))

    dataset, tag = chance.choice(list(places(top)))
    element = dataset.get_item(tag)
    if chance.random() < 0.2:
        del dataset[tag]
    elif element.VR == "SQ":
        element.value = chance.choice(([], [pydicom.Dataset()], 2 * list(element.value), element.value[1:]))
    elif isinstance(element, RawDataElement) and element.length != UNDEFINED_LENGTH:
        stored = _other_value(element.value or b"", element.VR or pydicom.datadict.dictionary_VR(tag), chance)
        stored = stored[:60_000] + b" " * (len(stored) % 2)
        dataset[tag] = element._replace(value=stored, length=len(stored))
    top.save_as(written := io.BytesIO())
    return written.getvalue()


def _other_value(stored, vr, chance):
    if vr in ("DS", "IS"):
        values = stored.split(b"\\")
        values[chance.randrange(len(values))] = chance.choice(NUMERALS)
        changed = b"\\".join(values)
    elif vr[0] in "OF" or vr[:2] in ("US", "SS", "UL", "SL"):
        packed = chance.choice(PACKED)
        changed = packed + stored[len(packed) :]
    else:
        changed = chance.choice(WORDS)
    return chance.choice((*[changed] * 5, b"", stored[: len(stored) // 2], stored + b"\\" + stored))


def in_gzip(content, chance):
    return gzip.compress(in_bytes(gzip.decompress(content), chance), mtime=0)


def in_zip(content, chance):
    """An entry with another name or with damaged content, or damage to the directory at the end."""
    if chance.random() < 0.5:
        return in_bytes(content[::-1], chance)[::-1]
    with zipfile.ZipFile(io.BytesIO(content)) as whole, zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        chosen = chance.choice(whole.namelist())
        for name in whole.namelist():
            other = chance.choice([(chance.choice(TEXTS) + "x", whole.read(name)), (name, b"PK\3\4")])
            archive.writestr(*(other if name == chosen else (name, whole.read(name))))
    return written.getvalue()
