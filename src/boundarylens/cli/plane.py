"""boundarylens plane"""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

from boundarylens.cli.flags import DataFlags, Json, ModelFlags, Models, Out, print_json, print_table
from boundarylens.errors import BoundaryLensError


def run(
    models: Models,
    /,
    *,
    out: Out = Path("planes.png"),
    kind: str | None = None,
    triplet: tuple[int, int, int] | None = None,
    split: Literal["train", "test"] | None = None,
    seed: int = 0,
    resolution: int | None = None,
    padding: float = 0.1,
    exact: bool = False,
    budget: float | None = None,
    max_queries: int | None = None,
    disagreement: bool = False,
    columns: int | None = None,
    json: Json = False,
    model: ModelFlags = ModelFlags(),
    data: DataFlags = DataFlags(),
) -> None:
    """Draw each model's decision regions on the plane through three samples.

    Parameters
    ----------
    out
        .png, .pdf or .svg; .gif or .mp4 animates a run.
    kind
        any, distinct (the default, with three classes or more), same, correct, mislabeled,
        shuffled or noise.
    triplet
        Three sample indices, instead of a random triplet.
    split
        Where the samples come from; by default the test split.
    seed
        Decides the triplet.
    resolution
        Points along each side: by default 500, or 200 for an animation.
    padding
        How far the picture reaches past the three samples, as a share of their extent.
    exact
        Query every point.
    budget
        The seconds after which to stop querying, and draw the best picture so far.
    max_queries
        The number of queries of each model after which to stop likewise.
    disagreement
        Add a panel for where each later model differs from the first.
    columns
        Panels in a row.
    """
    import boundarylens as bl
    from boundarylens.files import check_destination
    from boundarylens.planes.regions import count_regions
    from boundarylens.plot import animation, saving
    from boundarylens.results.maps import accuracy_words

    moving = check_destination(out, (*saving.FORMATS, *animation.FORMATS)) in animation.FORMATS
    if moving and len(models) > 1:
        raise BoundaryLensError("an animation follows one run; name one")
    if moving and (budget, max_queries) != (None, None):
        raise BoundaryLensError("an animation has no budget; lower its --resolution instead")
    if disagreement and len(models) < 2:
        raise BoundaryLensError("--disagreement needs two models; name another")
    if triplet and kind:
        raise BoundaryLensError("--triplet and --kind both choose the samples; give one of them")
    loaded = [model.load(text) for text in models]
    samples = data.split(split or ("train" if str(kind).startswith("mislabel") else None), loaded)
    if triplet:
        plane = bl.Planes(samples, [triplet], padding=padding)[0]
    else:
        kind = kind or ("distinct" if len(set(samples.labels.tolist())) > 2 else "any")
        plane = bl.sample_planes(samples, 1, kind=kind, seed=seed, padding=padding)[0]
    side = (200 if moving else 500) if resolution is None else resolution
    if moving:
        maps = bl.plane_evolution(loaded[0], plane, resolution=side, exact=exact)
        bl.plot.animate(maps, out)
    else:
        maps = bl.plane_maps(
            loaded, plane, resolution=side, exact=exact, budget=budget, max_queries=max_queries
        )
        panels = [*maps, *(bl.disagreement(maps[0], each) for each in maps[1:] if disagreement)]
        drawn = bl.plot.maps(panels, columns=columns) if panels[1:] else bl.plot.map(maps[0])
        bl.plot.save(drawn, out)
    rows = [
        {
            "model": m.title,
            "regions": count_regions(m.labels),
            "queries": m.queries,
            "audit": accuracy_words(m),
        }
        for m in maps
    ]
    if json:
        audited = [
            row
            | {"audit": m.audit and asdict(m.audit) | {"bound": m.audit.bound}}
            | {"agreement": m.agreement}
            for row, m in zip(rows, maps)
        ]
        print_json({"triplet": plane.indices, "resolution": side, "maps": audited, "out": str(out)})
    else:
        print_table(list(rows[0]), [[str(cell) for cell in row.values()] for row in rows])
        print(f"Wrote {out}, through the samples {', '.join(map(str, plane.indices))}")  # type: ignore[arg-type]
