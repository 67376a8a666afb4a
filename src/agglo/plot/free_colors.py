"""Find colours that differ clearly from those that a figure already uses."""

from typing import Any

import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex, to_rgba_array

from agglo.plot.palette import PALETTE

# Each ramp runs from light to dark in one hue. Red and blue are reserved for z-scores.
_RAMPS = (
    ("#e3d7f4", "#9467c9", "#3f1078"),
    ("#dcf0c0", "#66ad3d", "#1c4a0c"),
    ("#f3dfc1", "#b5803c", "#4f2f08"),
    ("#c8f2ee", "#2fb0ab", "#06474a"),
    ("#fbd3ea", "#e04fa8", "#700a4b"),
    ("#f7f5a8", "#b5b019", "#4a4800"),
)
# Colours nearer than this in CIELAB are easily confused in a thin strip.
_DISTINCT = 18.0
# Beyond this many levels, no choice of colours lets a reader distinguish them.
_MOST_SPREAD = 200
# From linear sRGB to XYZ, relative to the white point D65.
_TO_XYZ = np.array(
    [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]]
)


def cielab(colors: Any) -> np.ndarray:
    """Return each colour's L*, a* and b*, where distance is perceived difference."""
    rgb = to_rgba_array(colors)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = linear @ _TO_XYZ.T
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


class FreeColors:
    """Chooses unused colours, and records which colours are used."""

    def __init__(self, taken: list[str]) -> None:
        self.taken = cielab(["white", *taken])
        self.ramps = list(_RAMPS)
        self.scattered = 0

    def take(self, colors: Any) -> None:
        """Mark colours as used."""
        self.taken = np.vstack([self.taken, cielab(colors)])

    def claim(self, colors: list[str]) -> bool:
        """Take these colours if none of them is used.

        Return whether they were taken.
        """
        if is_free := bool(self._clearance(cielab(colors)).min() > _DISTINCT / 2):
            self.take(colors)
        return is_free

    def pick(self, count: int) -> list[str]:
        """Take `count` colours.

        The palette's unused colours come first. The next ones are as far as possible
        from all used colours.
        """
        is_free = self._clearance(cielab(PALETTE)) > _DISTINCT
        colors = [str(color) for color in np.array(PALETTE)[is_free][:count]]
        if len(colors) < count:
            colors += self._farthest(min(count, _MOST_SPREAD) - len(colors), colors)
        self.take(colors)
        while len(colors) < count:
            self.scattered += 1
            # An odd multiplier visits each of the 2**24 colours once.
            colors.append(f"#{self.scattered * 0x9E3779 % 2**24:06x}")
        return colors

    def ramp(self) -> Colormap:
        """Take the shades of one hue.

        This is the first unused ramp, or else the ramp farthest from the used colours.
        """
        if self.ramps:
            room = [self._clearance(cielab(stops)).min() for stops in self.ramps]
            stops: Any = self.ramps.pop(np.argmax(np.minimum(room, _DISTINCT)))
        else:
            hue = to_rgba_array(self._farthest(1, []))[0, :3]
            stops = [0.75 + 0.25 * hue, hue, 0.4 * hue]
        ramp = LinearSegmentedColormap.from_list("ramp", stops)
        self.take(ramp(np.linspace(0, 1, 7)))
        return ramp

    def _clearance(self, lab: np.ndarray) -> np.ndarray:
        """Return each colour's distance from the nearest used colour."""
        squares = (lab**2).sum(1)[:, None] + (self.taken**2).sum(1)
        return np.sqrt((squares - 2 * lab @ self.taken.T).min(1).clip(0))

    def _farthest(self, count: int, beside: list[str]) -> list[str]:
        grid = np.indices((13, 13, 13)).reshape(3, -1).T / 12
        lab = cielab(grid)
        # Leave out colours that are nearly black, nearly white, grey or very saturated.
        light, chroma = lab[:, 0], np.hypot(lab[:, 1], lab[:, 2])
        is_mild = (light > 38) & (light < 82) & (chroma > 20) & (chroma < 55)
        grid, lab = grid[is_mild], lab[is_mild]
        # Distance between the new colours is twice as important as distance from the
        # used colours.
        room, colors = 2 * self._clearance(lab), []
        for color in cielab(beside):
            room = np.minimum(room, np.linalg.norm(lab - color, axis=1))
        for _ in range(count):
            best = room.argmax()
            colors.append(to_hex(grid[best]))
            room = np.minimum(room, np.linalg.norm(lab - lab[best], axis=1))
        return colors
