"""Cluster wheat kernels by complete linkage, and compare with their varieties.

python docs/examples/wheat.py    # writes wheat.png
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from agglo import dendrogram, fcluster, linkage

kernels = pd.read_csv(Path(__file__).parents[1] / "data" / "wheat.csv")
variety = kernels.pop("grain_variety")

Z = linkage(kernels, "complete")
labels = fcluster(Z, 6, "distance")
print(pd.crosstab(labels, variety, rownames=["cluster"]))

figure = Figure(figsize=(9, 4.5), layout="constrained")
dendrogram(Z, labels=variety, color_threshold=6, leaf_rotation=90, ax=figure.subplots())
figure.savefig("wheat.png")
print("Wrote wheat.png")
