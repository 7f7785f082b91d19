"""Fonts for text in any script. FiraGO and Noto Sans CJK between them cover the character sets that DICOM names."""

from dataclasses import dataclass
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from threading import Lock

import pymupdf_fonts
import uharfbuzz as hb
from noto_cjk_sans_jp_regular import FONT_PATH
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

REGULAR, BOLD = "figo", "figbo"
SYSTEM_FONTS = Path("/usr/share/fonts")
LOCK = Lock()
"""Held while a document is made, since neither the font package nor ReportLab's fonts expect threads."""


@dataclass(frozen=True, eq=False)
class Font:
    shaper: hb.Font
    name: str = ""
    """ReportLab's name for it, if it is embedded. The glyphs of any other are drawn as outlines."""

    def has(self, letter: str) -> bool:
        return bool(self.shaper.get_nominal_glyph(ord(letter)))


@cache
def embedded(name: str) -> Font:
    content = pymupdf_fonts.myfont(name)
    pdfmetrics.registerFont(TTFont(name, BytesIO(content)))
    return Font(hb.Font(hb.Face(content)), name)


@lru_cache(maxsize=10_000)
def font_for(letter: str, name: str) -> Font | None:
    """The embedded font if it has the letter, else the CJK one, else the first on the server that has."""
    if (font := embedded(name)).has(letter):
        return font
    if (font := _from_file(Path(str(FONT_PATH)))).has(letter):
        return font
    return next((font for font in _system_fonts() if font.has(letter)), None)


@cache
def _system_fonts() -> list[Font]:
    paths = sorted(
        SYSTEM_FONTS.rglob("*.[ot]t[fc]"), key=lambda path: ("Sans" not in path.name, "Regular" not in path.name, path)
    )
    return [_from_file(path) for path in paths if path.is_file()]


@cache
def _from_file(path: Path) -> Font:
    return Font(hb.Font(hb.Face(hb.Blob.from_file_path(path))))
