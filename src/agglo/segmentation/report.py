"""One self-contained HTML page that explains a segmentation."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from agglo._base.wording import count_of, one_line, show_share
from agglo.plot import cluster_color
from agglo.plot.segments import shade
from agglo.segmentation.model import summary
from agglo.segmentation.model.description import Description

# A picture is small enough that its text can still be read on a phone.
_INCHES = (6.4, 4.8)
_DOTS_PER_INCH = 150
_TRAITS, _COMPARED_TRAITS, _RANKED_COLUMNS = 6, 16, 12


def render_report(
    description: Description,
    rules: pd.DataFrame,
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
        "shade": lambda effect: to_hex(shade(effect)),
    }
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    pictures = {name: _picture(draw) for name, draw in plots.items()}
    result = description.record
    segments = [
        {
            "number": number,
            "size": int(size),
            "share": result.shares[number],
            "traits": description.traits(number, _TRAITS),
            "name": description.names[number],
            "rules": rules[rules["segment"] == number].to_dict("records"),
        }
        for number, size in enumerate(result.sizes)
    ]
    return templates.from_string(template).render(
        result=result,
        source=source,
        notes=notes,
        segments=segments,
        title=description.title,
        findings=summary.write_findings(description),
        remarks=summary.write_remarks(description),
        overview=summary.write_overview(result),
        glance=summary.at_a_glance(description),
        highlights=description.highlights(_COMPARED_TRAITS, _COMPARED_TRAITS // 2),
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
