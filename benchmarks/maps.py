"""Feature maps against scikit-learn's display, and the reference network's data map."""

import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import cKDTree
from sklearn import datasets, ensemble, svm
from sklearn.inspection import DecisionBoundaryDisplay

import boundarylens as bl
from benchmarks.timing import cifar10, race, reference, timed


def speed(name: str, model: Any, inputs: Any, labels: Any) -> None:
    """The display always draws its contours, so ours is timed without and with its picture."""
    model.fit(inputs, labels)

    def theirs() -> Any:
        ax = Figure().add_subplot()
        return DecisionBoundaryDisplay.from_estimator(model, inputs, grid_resolution=500, ax=ax)

    def equal(_: Any, found: bl.BoundaryMap) -> str:
        places = np.stack(np.meshgrid(found.x, found.y), axis=-1).reshape(-1, 2)
        share = np.mean(model.predict(places) == found.labels.ravel())
        return f"{share:.3%} of the points equal, {found.queries:,} queries"

    def drawn() -> bl.BoundaryMap:
        found = bl.feature_map(model, (inputs, labels))
        bl.plot.map(found, ax=Figure().add_subplot())
        return found

    race(name, theirs, lambda: bl.feature_map(model, (inputs, labels)), equal, rounds=5)
    race(f"{name}, with plot.map", theirs, drawn, equal)


def data_map() -> None:
    model, data = reference("resnet20"), cifar10()
    embedding = bl.embed(model, data.test)
    seconds, found = timed(lambda: bl.data_map(embedding))
    print(f"data map of 10,000 embeddings: {seconds:.1f} s, fidelity {found.fidelity:.2%}")
    lead, rival = (
        np.ptp(np.sort(embedding.logits)[:, -2:], axis=1),
        embedding.logits.argsort()[:, -2],
    )
    to_rival = np.zeros(len(lead))
    for index in range(10):
        tree = cKDTree(found.points[embedding.predictions == index])
        to_rival[rival == index] = tree.query(found.points[rival == index])[0]
    for name, chosen in (("a lead under 1", lead < 1), ("the surer half", lead > np.median(lead))):
        share = np.median(to_rival[chosen]) / np.ptp(found.points)
        print(f"  median distance to the runner-up class, {name}: {share:.1%} of the map's width")
    first, rest = (
        bl.Embedding(embedding.features[part], embedding.logits[part], embedding.labels[part])
        for part in (slice(8000), slice(8000, None))
    )
    found = bl.data_map(first)
    seconds, places = timed(lambda: found.place(rest))
    share = np.mean(found.classes_at(places) == rest.predictions)
    print(f"  2,000 placed on a map of the other 8,000: {seconds:.2f} s, fidelity {share:.2%}")


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    iris = datasets.load_iris()
    tables = {
        f"{n:,} moons": datasets.make_moons(n, noise=0.3, random_state=0) for n in (200, 1000)
    }
    for title, table in (tables | {"iris": (iris.data[:, :2], iris.target)}).items():
        speed(f"RBF SVM, {title}", svm.SVC(), *table)
        speed(f"forest, {title}", ensemble.RandomForestClassifier(random_state=0), *table)
    data_map()
