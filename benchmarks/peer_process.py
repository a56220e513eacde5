"""One engine for `peers`. For each count of images that it reads, it prints the seconds of a pass.

The first pass includes the set-up. The peers get the network as an exported graph.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch


def engine_for(engine: str, name: str, folder: str, batch: int) -> Callable[[Any], Any]:
    if engine == "ours":
        import boundarylens as bl

        own: Any = {} if name.startswith("timm:") else {"weights": f"{folder}/weights.pt"}
        loaded: Any = bl.load_model(name, **own)
        model = bl.load_model(loaded.module, device="cpu")  # without its resizing, as the peers
        return lambda images: model.scores(images.numpy())
    program = torch.export.load(f"{folder}/net.pt2")
    if engine == "onnxruntime":
        import onnxruntime

        torch.onnx.export(program, (), f"{folder}/net.onnx", input_names=["x"], verbose=False)
        session = onnxruntime.InferenceSession(f"{folder}/net.onnx")
        return lambda images: [
            session.run(None, {"x": part.numpy()}) for part in images.split(batch)
        ]
    net = program.module()
    if engine == "compile":
        net = torch.compile(net, options={"freezing": True})
    return lambda images: [net(part) for part in images.split(batch)]


@torch.no_grad()
def serve(engine: str, name: str, folder: str, side: int, batch: int) -> None:
    run = None
    for count in sys.stdin:
        images = torch.rand(int(count), 3, side, side)
        time.sleep(0.3)  # for the last engine's threads to stop spinning
        start = time.perf_counter()
        with redirect_stdout(sys.stderr):
            run = run or engine_for(engine, name, folder, batch)
            run(images)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:4], *map(int, sys.argv[4:]))  # type: ignore[arg-type]
