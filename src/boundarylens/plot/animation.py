"""Maps as the frames of a GIF or an MP4."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from boundarylens.arguments import checked
from boundarylens.embedding.evolution import Evolution
from boundarylens.errors import BoundaryLensError
from boundarylens.extras import require
from boundarylens.files import PathLike, check_suffix, replacing
from boundarylens.plot import canvas, regions
from boundarylens.plot.panels import common_limits
from boundarylens.progress import progress_bar
from boundarylens.results.maps import BoundaryMap

FORMATS = (".gif", ".mp4")
_LAST_FRAME_SECONDS = 2


@checked
def animate(frames: Evolution | Sequence[BoundaryMap], path: PathLike, *, fps: float = 4) -> None:
    """Write maps as the frames of an animation, on steady axes.

    Args:
        frames: The result of `evolution`, or a list of maps such as `plane_evolution` returns.
        path: The file to write. It ends in .gif, or in .mp4 with the `mp4` extra.
        fps: The number of frames a second.

    Examples:
        >>> import boundarylens as bl
        >>> plane = bl.Plane([-1, 0], [1, 0], [0, 1])
        >>> found = bl.plane_map(lambda x: x[:, 0] > 0, plane, resolution=9)
        >>> bl.plot.animate([found], "plane.gif")
    """
    suffix = check_suffix(path, FORMATS)
    results = list(frames.maps if isinstance(frames, Evolution) else frames)
    if not results or not 0 < fps <= 60:
        raise BoundaryLensError("an animation needs at least one map, and fps from 0 to 60")
    # An untrained network's features have another scale, so its frame has axes of its own.
    untrained = isinstance(frames, Evolution) and frames.epochs[0] == 0 and len(results) > 1
    images = _rendered([results[:1], results[1:]] if untrained else [results])
    with replacing(path) as partial:
        if suffix == ".mp4":
            _write_mp4(images, partial, fps)
        else:
            durations = [1000 / fps] * (len(results) - 1) + [1000 * _LAST_FRAME_SECONDS]
            method = Image.Quantize.MAXCOVERAGE  # the default shifts rare colours, as the legend's
            first, *rest = (image.quantize(128, method) for image in images)
            first.info["comment"] = "boundarylens"  # so that it is known for an earlier output
            first.save(
                partial, "GIF", save_all=True, append_images=rest, duration=durations, loop=0
            )


def _rendered(scenes: list[list[BoundaryMap]]) -> Iterator[Image.Image]:
    """The maps of a scene share their axes, and the layout of its first."""
    results = [result for scene in scenes for result in scene]
    figure = Figure(figsize=(4.8, 4.2), dpi=100, layout="constrained")
    renderer, ax = FigureCanvasAgg(figure), figure.add_subplot()
    canvas.side_legend(figure, regions.legend_handles(results))
    names = {"pair": ("first component", "second component")}
    names["exact"] = "distance to the boundary", "leading remaining component"
    names["plane"] = names["disagreement"] = "u", "v"
    with progress_bar("Drawing", len(results), "frames") as bar:
        for scene in scenes:
            limits = common_limits(scene)
            figure.set_layout_engine("constrained")
            for result in scene:
                ax.clear()
                regions.draw(result, ax, far_cells=0)
                title = canvas.plain(result.title, 44) + regions.remark(result)
                own = ax.get_xlabel(), ax.get_ylabel()
                canvas.label_axes(ax, *names.get(result.kind, own), title)
                ax.set(**limits)
                renderer.draw()
                figure.set_layout_engine("none")
                yield Image.fromarray(np.asarray(renderer.buffer_rgba())).convert("RGB")
                bar.update()


def _write_mp4(images: Iterator[Image.Image], file: Path, fps: float) -> None:
    av = require("av", extra="mp4", purpose="writing MP4")
    with av.open(str(file), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=max(1, round(fps)), pix_fmt="yuv420p")
        for number, image in enumerate(images):
            even = image.crop((0, 0, image.width // 2 * 2, image.height // 2 * 2))
            if not number:
                stream.width, stream.height = even.size
            container.mux(stream.encode(av.VideoFrame.from_image(even)))
        container.mux(stream.encode())
