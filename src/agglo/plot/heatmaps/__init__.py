"""A table as an image, with its rows and columns in the order of their trees.

`interface` takes the arguments through three steps:

1. `cells` and `dimensions` decide what is shown, and `ordering` in which order.
2. `layout` decides where it goes, in inches, with `sides`, `names` and `legends`.
3. `drawing` puts it on a figure, with `image`, `artists` and `ticks`.
"""

from agglo.plot.heatmaps.interface import Heatmap, heatmap

__all__ = ["Heatmap", "heatmap"]
