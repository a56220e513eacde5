"""The main job and the demo from a cold start, and their reports in Chromium."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

import boundarylens as bl
from benchmarks.growth import gaussian
from benchmarks.timing import MEAN, STD, folder, in_new_process

sys.path.append(
    str(Path(__file__).parents[1] / "tests" / "full")
)  # other packages install a `tests`
from browser import chromium, opened, unfold

# A new checkpoint on every frame, which is more than Play asks for.
FRAMES_A_SECOND = """async () => {
  const slider = document.getElementById("frame");
  document.getElementById("map").scrollIntoView();
  const start = performance.now();
  for (let frame = 0; frame < 90; frame++) {
    slider.value = frame % (Number(slider.max) + 1);
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
  return 90000 / (performance.now() - start);
}"""


def crowded_report(points: int, scratch: Path) -> Path:
    inputs, labels, head = gaussian(points, 2, 16)
    with bl.Recorder(scratch / str(points), (inputs, labels), train_samples=points) as recorder:
        for epoch in range(1, 9):
            mixing = torch.nn.Linear(16, 16, bias=False)
            mixing.weight.data = torch.eye(16) + mixing.weight.data / epoch
            recorder.record(torch.nn.Sequential(mixing, head), epoch)
    bl.analyze(recorder.run).save(scratch / f"{points}.html", points_per_class=points // 2)
    return scratch / f"{points}.html"


def describe(browser: Any, name: str, file: Path) -> None:
    with opened(browser, file.as_uri()) as page:
        ready = int(page.get_attribute("html", "data-ready")) / 1000
        unfold(page)
        playing = (
            f", {page.evaluate(FRAMES_A_SECOND):.0f} frames a second"
            if page.is_visible("#frame")
            else ""
        )
        print(
            f"{name}: {file.stat().st_size / 1e6:.1f} MB, drawn after {ready:.2f} s{playing}",
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch, command = Path(name), ("-m", "boundarylens")
        model = "resnet20", "--weights", folder("BOUNDARYLENS_REFERENCE") / "resnet20.th"
        rest = "--mean", *MEAN, "--std", *STD, "--data", folder("BOUNDARYLENS_CIFAR10")
        print("--help:", in_new_process(*command, "--help"))
        print("demo:", in_new_process(*command, "demo", "-o", scratch), flush=True)
        print(
            "analyze:", in_new_process(*command, "analyze", *model, *rest, "-o", scratch / "r.html")
        )
        files = {"the demo's report": scratch / "report.html", "ResNet-20's": scratch / "r.html"}
        files |= {f"{n:,} points": crowded_report(n, scratch) for n in (10_000, 100_000)}
        with chromium() as browser:
            for title, file in files.items():
                describe(browser, title, file)
