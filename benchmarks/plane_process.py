"""One side of `large_planes`. It loads a model, waits for a line, and then draws the plane."""

import sys
from typing import Any

import numpy as np

import boundarylens as bl

if __name__ == "__main__":
    name, anchors, out = sys.argv[1:]
    model: Any = bl.load_model(name, device="cpu")
    ask, weights, scores = model.blend_scores, [], []

    def noted(*request: Any) -> Any:
        weights.append(request[2])
        scores.append(ask(*request))
        return scores[-1]

    model.blend_scores = noted
    print("ready", flush=True)
    input()
    found = bl.plane_map(model, bl.Plane(*np.load(anchors)))
    print("done", flush=True)
    np.savez(
        out, labels=found.labels, weights=np.concatenate(weights), scores=np.concatenate(scores)
    )
