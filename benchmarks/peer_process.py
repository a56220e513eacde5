"""One engine for `peers`. For each line that it reads, it prints the seconds of one pass.

The first pass includes the set-up. The peers get the network as an exported graph.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch


def engine_for(engine: str, name: str, folder: str, images: Any, batch: int) -> Callable[[], Any]:
    if engine == "ours":
        import boundarylens as bl

        own: Any = {} if name.startswith("timm:") else {"weights": f"{folder}/weights.pt"}
        loaded: Any = bl.load_model(name, **own)
        model = bl.load_model(loaded.module, device="cpu")  # without its resizing, as the peers
        return lambda: model.scores(images.numpy())
    program = torch.export.load(f"{folder}/net.pt2")
    if engine == "onnxruntime":
        import onnxruntime

        torch.onnx.export(program, (), f"{folder}/net.onnx", input_names=["x"], verbose=False)
        session = onnxruntime.InferenceSession(f"{folder}/net.onnx")
        return lambda: [session.run(None, {"x": part.numpy()}) for part in images.split(batch)]
    net = program.module()
    if engine == "compile":
        net = torch.compile(net, options={"freezing": True})
    return lambda: [net(part) for part in images.split(batch)]


@torch.no_grad()
def serve(engine: str, name: str, folder: str, side: int, count: int, batch: int) -> None:
    images, run = torch.rand(count, 3, side, side), None
    for _ in sys.stdin:
        time.sleep(0.3)  # for the last engine's threads to stop spinning
        start = time.perf_counter()
        with redirect_stdout(sys.stderr):
            run = run or engine_for(engine, name, folder, images, batch)
            run()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:4], *map(int, sys.argv[4:]))  # type: ignore[arg-type]
