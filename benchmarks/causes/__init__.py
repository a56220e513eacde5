"""Whether the report names a cause that was planted, and is quiet about its healthy twin.

docs/causes.md has the method.
"""

import argparse
import warnings
from collections.abc import Sequence

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import boundarylens as bl
from benchmarks.causes.catalogue import FIRST_SEEDS, KINDS, plans
from benchmarks.causes.false_alarms import measure_false_alarms
from benchmarks.causes.halves import list_situations, run_half


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.causes", description=__doc__)
    parser.add_argument("half", nargs="?", choices=list(FIRST_SEEDS), default="reporting")
    parser.add_argument("only", nargs="*", help="kinds, or the names of single situations")
    parser.add_argument("--list", action="store_true", help="build them, and analyse nothing")
    parser.add_argument("--healthy", type=int, metavar="COUNT", help="measure false alarms instead")
    options = parser.parse_args(arguments)
    chosen = plans(options.half)
    if unknown := set(options.only) - {*KINDS, *(plan.name for plan, _ in chosen)}:
        parser.error(f"{min(unknown)} is no kind, and no situation of the {options.half} half")
    if options.only:
        chosen = [(plan, seed) for plan, seed in chosen if {plan.kind, plan.name} & {*options.only}]
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", bl.BoundaryLensWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        if options.healthy:
            measure_false_alarms(FIRST_SEEDS[options.half], options.healthy)
        elif options.list:
            list_situations(chosen)
        else:
            run_half(chosen, verbose=len(chosen) == 1)
