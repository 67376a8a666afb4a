"""One self-contained HTML page that explains a segmentation."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from agglo._base.wording import count_of, one_line, show_share
from agglo.plot import cluster_color
from agglo.segmentation.explain.traits import effect_grid, find_traits
from agglo.segmentation.model.model import Model

# Small enough that its lettering can still be read on a phone.
_INCHES = (5.2, 3.7)
_DOTS_PER_INCH = 180
_TRAITS, _COMPARED_TRAITS, _RANKED_COLUMNS = 6, 16, 20
# A difference of this many standard deviations gets the fullest shade.
_FULL_EFFECT = 1.5


def render_report(
    result: Model,
    plots: Mapping[str, Callable[..., Any]],
    source: str | None,
    notes: Sequence[str],
) -> str:
    """Return the page. `source` names the table, and `notes` say how it was read.

    `plots` draw the "map", the "tree" and the "evidence" on an `ax`. The page has no
    script, and loads nothing.
    """
    templates = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A file's name may hold bytes that are not text.
        finalize=lambda value: one_line(value) if type(value) is str else value,
    )
    templates.filters |= {
        "share": show_share,
        "count_of": count_of,
        "color": cluster_color,
        "shade": _shade,
    }
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    pictures = {name: _picture(draw) for name, draw in plots.items()}
    rules = result.rules()
    segments = [
        {
            "number": number,
            "size": int(size),
            "share": result.shares[number],
            "traits": find_traits(result.profile, number, _TRAITS),
            "rules": rules[rules["segment"] == number].to_dict("records"),
        }
        for number, size in enumerate(result.sizes)
    ]
    return templates.from_string(template).render(
        result=result,
        source=source,
        notes=notes,
        segments=segments,
        effects=effect_grid(result.profile, _COMPARED_TRAITS),
        ranking=result.ranking.head(_RANKED_COLUMNS).to_dict("records"),
        **pictures,
    )


def _picture(draw: Callable[..., Any]) -> str:
    """Return a plot as the address of an inline image."""
    figure = Figure(_INCHES, _DOTS_PER_INCH, facecolor="white", layout="constrained")
    draw(ax=figure.add_subplot())
    # `savefig` would draw the figure twice.
    canvas, image = FigureCanvasAgg(figure), io.BytesIO()
    canvas.print_png(image, pil_kwargs={"compress_level": 3})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def _shade(effect: float) -> str:
    """Return orange for above the whole and blue for below, light enough for text."""
    strength = 0.7 * min(abs(np.nan_to_num(effect)) / _FULL_EFFECT, 1)
    return f"rgba({'230, 120, 40' if effect > 0 else '60, 140, 210'}, {strength:.2f})"
