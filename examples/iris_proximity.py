"""Find the odd flowers of each Iris species with a small forest, and draw them.

Writes iris_proximity.png in the current folder.
"""

from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from isoforest import ProximityOutliers, plots, proximity

iris = load_iris()
species = iris.target_names[iris.target]

forest = RandomForestClassifier(n_estimators=10, max_depth=5, random_state=0)
found = ProximityOutliers(forest).fit(iris.data, species)
scores = found.outlier_scores_
neighbors, _ = proximity.neighbors(found.leaves_, 3)

print("row  score  label       closest to  nearest rows")
for row in scores.argsort()[::-1][:8]:
    label, closest = species[row], found.closest_class_[row]
    print(f"{row:3}  {scores[row]:5.0f}  {label:10}  {closest:10}  {neighbors[row]}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
plots.class_scores(scores, species, threshold=found.threshold_, ax=left)
points = proximity.embed(found.leaves_)
plots.proximity_map(points, species, scores, threshold=found.threshold_, ax=right)
figure.savefig("iris_proximity.png", dpi=120)
