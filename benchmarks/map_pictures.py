"""The tabular how-to's three models, as scikit-learn, mlxtend and boundarylens draw them."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from mlxtend.plotting import plot_decision_regions
from sklearn import datasets, ensemble, linear_model, svm
from sklearn.inspection import DecisionBoundaryDisplay

import boundarylens as bl


def cases() -> list[tuple[Any, Any, Any]]:
    table, labels = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    table["worst texture"] = pd.qcut(
        table["worst texture"], 4, ["smooth", "fine", "coarse", "rough"]
    )
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    return [
        (svm.SVC(gamma=2), *datasets.make_moons(300, noise=0.25, random_state=0)),
        (
            linear_model.LogisticRegression(max_iter=500),
            *datasets.load_iris(return_X_y=True, as_frame=True),
        ),
        (ensemble.HistGradientBoostingClassifier(), table, labels),
    ]


def with_sklearn(model: Any, inputs: Any, labels: Any, shown: list[int], ax: Any) -> None:
    DecisionBoundaryDisplay.from_estimator(model, inputs, alpha=0.6, ax=ax)
    ax.scatter(*np.asarray(inputs)[:, shown].T, c=labels, edgecolor="black")


def with_mlxtend(model: Any, inputs: Any, labels: Any, shown: list[int], ax: Any) -> None:
    """Each other feature is held at its median, and all the samples are within its range."""
    rows, options = np.asarray(inputs), {}
    if others := [column for column in range(rows.shape[1]) if column not in shown]:
        options["filler_feature_values"] = {
            n: pd.Series(rows[:, n]).dropna().sort_values().iloc[len(rows) // 2] for n in others
        }
        options["filler_feature_ranges"] = dict.fromkeys(others, np.inf)
    plot_decision_regions(rows, np.asarray(labels), model, shown, ax=ax, **options)


def main() -> None:
    warnings.simplefilter("ignore")
    figure, grid = pyplot.subplots(3, 3, figsize=(13, 11), layout="constrained")
    for (model, inputs, labels), axes in zip(cases(), grid):
        found = bl.feature_map(model.fit(inputs, labels), (inputs, labels))
        bl.plot.map(found, ax=axes[2])
        names = bl.Samples(inputs, labels).column_names()
        shown = [names.index(name) for name in found.features or ()]
        for draw, ax in zip((with_sklearn, with_mlxtend), axes):
            try:
                draw(model, inputs, labels, shown, ax)
            except (TypeError, ValueError) as error:
                ax.clear()
                ax.set(xticks=[], yticks=[])
                ax.text(0.05, 0.5, textwrap.fill(f"{type(error).__name__}: {error}"[:150], 40))
        for ax, library in zip(axes, ("scikit-learn", "mlxtend", "boundarylens")):
            ax.set_title(library)
    bl.plot.save(figure, Path(__file__).parents[1] / "docs/images/maps-compared.png", dpi=85)


if __name__ == "__main__":
    main()
