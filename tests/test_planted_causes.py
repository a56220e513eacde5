"""One planted cause of each kind is named first, and its healthy twin gets no alarm."""

import pytest

from benchmarks.causes.catalogue import KINDS, build, plans
from benchmarks.causes.judging import ask, named_first, wrong_causes

pytestmark = pytest.mark.filterwarnings("ignore::boundarylens.BoundaryLensWarning")

NAMES = [
    "wrong_labels-uneven-weighted_linear-next",
    "leak-cancer-run-exact",
    "chance-wine-linear-renumbered",
    "underfits-four-run-short",
    "overfits-scarce_four-run-128",
    "degrades-cancer-run-loader",
    "threshold-cancer-linear-bias",
    "regression-uneven-linear-less_data",
    "overlap-two-weighted_linear",
    "shortcut-four-forest-column",
    "drift-cancer-linear-unit",
    "weak_group-four-linear-changed",
]
PLANS = {plan.name: (plan, seed) for plan, seed in plans("tuning")}


def test_every_kind_is_tried():
    assert [PLANS[name][0].kind for name in NAMES] == list(KINDS)


@pytest.mark.parametrize("name", NAMES)
def test_the_cause_is_named_and_the_twin_is_left_alone(name):
    plan, seed = PLANS[name]
    situation, _ = build(plan, seed)
    said, of_twin = ask(situation.planted), ask(situation.twin)
    assert named_first(plan.kind, said), said.texts
    assert not wrong_causes(plan.kind, situation, said), said.texts
    assert not of_twin.alarms, of_twin.texts
