"""Save figures so that their text can be edited in SVG and PDF files."""

import threading
from functools import partial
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
    kind = options.get("format") or Path(str(fname)).suffix[1:]
    wanted: dict[str, Any] = {"svg.fonttype": "none"}
    # A PdfPages writes its fonts when it is closed, under the settings of that time.
    if kind.lower() == "pdf" and not hasattr(fname, "savefig") and _is_truetype(page):
        wanted["pdf.fonttype"] = _TRUETYPE
    # matplotlib has only global settings for this, so set them for this call alone.
    with _SAVING:
        before = {name: settings[name] for name in wanted}
        settings.update(wanted)
        try:
            type(page).savefig(page, fname, **options)
        finally:
            settings.update(before)


def _is_truetype(page: Figure) -> bool:
    """Say whether the default font is TrueType, and has all the figure's characters.

    Other fonts, such as Noto Sans CJK, make a faulty PDF if embedded as TrueType.
    """
    path = findfont(FontProperties())
    characters = {c for text in page.findobj(Text) for c in text.get_text()} - {"\n"}
    has_all = all(get_font(path).get_char_index(ord(c)) for c in characters)
    return has_all and path.lower().endswith(".ttf")
