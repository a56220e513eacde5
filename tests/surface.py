"""What a program can rely on: public signatures and attributes, and the command line's flags.

`python tests/surface.py` adds what is new to the three lists in stored/, and removes nothing.
"""

import inspect
import json
import sys
from pathlib import Path

import numpy as np

import boundarylens as bl
from boundarylens import cli

sys.path.append(str(Path(__file__).parents[1] / "scripts"))  # for when this is run as a script
from public_names import CLASSES, CONSTRUCTED, FUNCTIONS, MEMBERS, METHODS

STORED = Path(__file__).with_name("stored")


def signatures():
    """Each public function's and method's parameters: name, kind, and whether it is required."""
    found = FUNCTIONS | METHODS | {name: CLASSES[name] for name in CONSTRUCTED}
    return {
        name: " ".join(
            "*" * (p.kind > p.POSITIONAL_OR_KEYWORD) + p.name + "=" * (p.default is not p.empty)
            for p in inspect.signature(value).parameters.values()
        )
        for name, value in found.items()
    }


def flags():
    """For each verb, each spelling of a flag with how many values it takes, and each choice.

    A positional argument goes by its place, and "!" marks what cannot be left out.
    """
    app, found = cli._app(), {}
    for verb in cli._VERBS:
        words = []
        arguments = app[verb].assemble_argument_collection(default_parameter=app.default_parameter)
        for argument in (each for each in arguments if not each.children):
            names = [name for name in argument.names if name[0] == "-"] or [f"#{argument.index}"]
            count, many = argument.token_count()
            words += [f"{name}/{count}{'+' * many}" for name in names]
            words += [f"{names[0]}={choice}" for choice in argument.get_choices() or ()]
            words += [f"{names[0]}!"] * argument.required
        found[verb] = " ".join(words)
    return found


def results():
    """One of each kind of object that a public function returns."""
    run = bl.Run(STORED / "run-v1")
    model, samples, embedding = bl.load_model(run), run.data.test, run.embedding()
    planes, hard = bl.sample_planes(samples, 2), bl.hard_samples(run)
    score, pair = bl.fragmentation(model, planes), bl.pair_map(embedding, 0, 1, resolution=8)
    four = bl.Embedding(*[embedding.logits[:, [0, 1, 2, 2]]] * 2, [0, 1, 2, 3, 0, 1] * 7)
    change = bl.diff(model, model, samples)
    moved = bl.drift(model, samples, 0 * samples.take([0] * 100))
    cells = np.random.default_rng(0).integers(10, size=(300, 2))
    groups = bl.weak_groups(lambda x: x[:, 0] > 4, (cells, (cells[:, 0] > 4) != (cells[:, 1] == 9)))
    with bl.explore(embedding) as explorer:
        pass
    return [
        explorer,
        *(moved, moved.gate(0.01), groups, groups[0]),
        *(run, run.checkpoint(), run.data, samples, model, embedding, score.bindings[0]),
        *(planes, planes[0], score, score.protocol, score.audit, pair, hard, hard[0]),
        *(bl.complexity(pair), bl.spectrum(embedding, 0, 1), bl.interference(embedding)),
        *(bl.decision_space(embedding, 0, 1), bl.evolution(run, 0, 1, resolution=8)),
        bl.forecast(four, four),
        bl.choose_threshold(embedding, positive=0),
        bl.class_maps(embedding, 0, resolution=8),
        bl.Comparison.load(STORED / "comparison-v1.json"),
        bl.analyze(embedding, effort="quick"),
        *(change, change.gate(0.01), bl.nearest_boundary(model, samples.subset(slice(2)))),
        *(bl.explain(run, run.data, 0), bl.suspect_labels(run)),
        bl.cues(run),
    ]


def attributes():
    """The public fields, properties and methods of each class."""
    return {name: " ".join(members) for name, members in MEMBERS.items()}


if __name__ == "__main__":
    for part in (signatures, flags, attributes):
        file = STORED / f"{part.__name__}.json"
        released = json.loads(file.read_text()) if file.exists() else {}
        for name, now in part().items():
            words = dict.fromkeys([*released.get(name, "").split(), *now.split()])
            released[name] = " ".join(words)
        file.write_text(json.dumps(released, indent=1) + "\n")
