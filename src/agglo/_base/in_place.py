"""Make large tables ready for a metric without the copy that `prepare_rows` makes."""

import numpy as np

from agglo._base.checks import check_finite
from agglo._base.metrics import advice_on_missing
from agglo._base.observations import Observations
from agglo._base.points import Points, refuse_undefined, safe_exponent, undefined_rows
from agglo._base.row_view import RowView, is_large
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team


def points_in_place(given: Observations, team: Team) -> Points | None:
    """Check float16 rows, or large ones under correlation. Return None for others."""
    rows, kind = given.values, str(given.metric)
    if type(rows) is not np.ndarray or given.options or not is_large(rows):
        return None
    if rows.dtype != np.float16 and kind != "correlation":
        return None
    view, flags = RowView(rows), []
    for band in view.bands():
        lowest, highest, tiniest, bad = scan.survey((part := view[band]).ravel(), team)
        if bad >= 0:
            check_finite(
                part, given.name, given.columns, band.start, advice_on_missing(kind)
            )
        if safe_exponent(max(-lowest, highest), tiniest):
            return None  # only float64 can need scaling
        found, how = undefined_rows(part, kind)
        flags.append(found)
    refuse_undefined(np.concatenate(flags), how, kind, given.name)
    if kind == "correlation":
        return Points(view.centred(), "cosine", 0)
    return Points(view, kind, 0)
