"""Save figures so that their text can be edited in SVG and PDF files."""

import threading
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

# matplotlib's number for fonts that are embedded as TrueType.
_TRUETYPE = 42
_SAVING = threading.RLock()


def keep_text(page: Figure) -> None:
    """Make the `savefig` of this one figure keep text as text."""
    page.savefig = partial(_save, page)  # type: ignore[method-assign]


def _save(page: Figure, fname: Any, **options: Any) -> None:
    settings: Any = mpl.rcParams
    wanted = _font_settings(page, fname, options.get("format"))
    # matplotlib has only global settings for this, so change them only during this
    # call.
    with _SAVING if wanted else nullcontext():
        before = {name: settings[name] for name in wanted}
        settings.update(wanted)
        try:
            type(page).savefig(page, fname, **options)
        finally:
            settings.update(before)


def _font_settings(page: Figure, fname: Any, kind: str | None) -> dict[str, Any]:
    """Return the settings that this file needs, if it needs any."""
    if not kind and isinstance(fname, str | PathLike):
        kind = Path(fname).suffix[1:]
    kind = (kind or mpl.rcParams["savefig.format"]).lower()
    if kind in ("svg", "svgz"):
        return {"svg.fonttype": "none"}
    # A PdfPages writes its fonts when it is closed, under the settings of that time.
    if kind == "pdf" and not hasattr(fname, "savefig") and _is_truetype(page):
        return {"pdf.fonttype": _TRUETYPE}
    return {}


def _is_truetype(page: Figure) -> bool:
    """Say whether the default font is TrueType, and has all the figure's characters.

    Other fonts, such as Noto Sans CJK, make a faulty PDF if embedded as TrueType.
    """
    path = findfont(FontProperties())
    characters = {c for text in page.findobj(Text) for c in text.get_text()} - {"\n"}
    has_all = all(get_font(path).get_char_index(ord(c)) for c in characters)
    return has_all and path.lower().endswith(".ttf")
