"""A light copy of Matplotlib's font. Cutting the whole one down for each PDF costs as much as drawing it."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from matplotlib import font_manager

_WHOLE, _LIGHT = "DejaVu Sans", "Calfloor Sans"
_CHARACTERS = [*range(0x20, 0x100), *range(0x391, 0x3CA), ord("\N{MINUS SIGN}")]  # Latin-1 and Greek


@cache
def pdf_families() -> list[str]:
    """The light font, then the whole one for any other character."""
    from fontTools import subset  # type: ignore[import-untyped]

    options = subset.Options(layout_features=[], legacy_kern=True, hinting=False, glyph_names=True)
    options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
    options.name_IDs = ["*"]  # the licence among them
    folder = Path(tempfile.mkdtemp(prefix="calfloor-font-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with subset.load_font(str(font_manager.findfont(_WHOLE)), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=_CHARACTERS)
        subsetter.subset(font)
        for record in font["name"].names:
            if record.nameID in (1, 3, 4, 6, 16):  # its licence asks that a changed font be renamed
                record.string = _LIGHT.replace(" ", "") if record.nameID == 6 else _LIGHT
        font.save(folder / "light.ttf")
    font_manager.fontManager.addfont(folder / "light.ttf")
    return [_LIGHT, _WHOLE]
