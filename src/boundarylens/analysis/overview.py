"""The maps with which a report opens: leading feature pairs for a table, and the data map."""

from boundarylens.analysis.effort import Effort
from boundarylens.analysis.subjects import Subject
from boundarylens.boundaries.data_map import DataSpace, data_maps
from boundarylens.boundaries.feature_map import FeatureSpace
from boundarylens.classifier.outputs import strongest_rivals
from boundarylens.errors import BoundaryLensError
from boundarylens.report.content import Overview
from boundarylens.results.maps import BoundaryMap

_WIDEST_TABLE = 200  # two of more columns than this, such as pixels, show next to nothing


def data_space(subject: Subject, split: str) -> DataSpace:
    """The samples are needed only without an embedding, and a run may have kept too few."""
    return DataSpace(subject.embedding(split), subject.measured_samples(split), subject.classifier)


def overviews(subject: Subject, effort: Effort, seed: int) -> list[Overview]:
    split = subject.held_out_split
    embedding, samples = subject.held_out, subject.held_out_samples
    found: list[BoundaryMap] = []
    model, is_table = subject.classifier, samples is not None and samples.quantities is not None
    if (
        model
        and samples
        and is_table
        and samples.shape[0] <= _WIDEST_TABLE
        and not model.takes_tokens
    ):
        try:
            space = FeatureSpace([model], samples, labeled=True)
            for pair in space.leading_pairs(effort.feature_pairs):
                found += space.maps(pair, None, effort.plane_resolution, exact=False)
        except BoundaryLensError as error:
            subject.notes.append(f"There is no feature map: {error}.")
    spaces = [data_space(subject, split)]
    found += data_maps(spaces, seed, min(300, 2 * effort.map_resolution), effort.mapped_samples)

    def overview(each: BoundaryMap) -> Overview:
        assert each.point_rows is not None
        rows = each.point_rows
        rivals, leads = strongest_rivals(embedding.logits[rows], embedding.labels[rows])
        gaps = leads if embedding.has_scores else None
        return Overview(each, split, samples, embedding.indices[rows], rivals, gaps)

    return [overview(each) for each in found]
