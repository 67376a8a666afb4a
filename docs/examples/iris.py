"""Draw the last ten clusters of Ward's tree for Anderson's irises.

python docs/examples/iris.py    # writes iris.png
"""

from matplotlib.figure import Figure
from sklearn.datasets import load_iris

from agglo import dendrogram, linkage

Z = linkage(load_iris().data, "ward")

ax = Figure(figsize=(7, 4), layout="constrained").subplots()
drawn = dendrogram(Z, truncate_mode="lastp", p=10, ax=ax)
ax.set(xlabel="Flowers in each cluster", ylabel="Ward distance")
ax.figure.savefig("iris.png")
print("Wrote iris.png. Cluster sizes:", *drawn["ivl"])
