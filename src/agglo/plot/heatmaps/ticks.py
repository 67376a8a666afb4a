"""The names along a heatmap's axis, as ticks that the user may change afterward."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis

from agglo.plot.style import write_ticks


class NameTicks:
    """Writes the names for each new layout, and keeps what the user has set."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis
        # Of the last layout: the cells' centres, and all that was set for them.
        self.centers = np.empty(0)
        self.style: dict[str, Any] = {}
        self.tickers = self._tickers()

    def write(
        self, centers: np.ndarray, places: np.ndarray, texts: list[str], **style: Any
    ) -> None:
        """Put `texts` at `places`, beside cells at `centers`."""
        changed = {key: new for key, new in style.items() if self.style.get(key) != new}
        if self.tickers == self._tickers():
            write_ticks(self.axis, places, texts, **changed)
            self.tickers = self._tickers()
        elif not np.array_equal(centers, self.centers):
            # The user's ticks follow the cells if the space between blocks changes.
            old = self.axis.get_majorticklocs()
            moved = old + np.interp(old, self.centers, centers - self.centers)
            self.axis.set_ticks(
                moved, self.axis.get_major_formatter().format_ticks(list(old))
            )
        self.centers, self.style = centers, style

    def _tickers(self) -> tuple[Any, Any]:
        return self.axis.get_major_locator(), self.axis.get_major_formatter()
