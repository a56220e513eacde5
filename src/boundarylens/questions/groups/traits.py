"""What is known of the samples besides their labels: the columns from which groups are made."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boundarylens.data.arrays import Array, chunks
from boundarylens.data.frames import as_frame
from boundarylens.data.image_properties import ENDS, image_properties
from boundarylens.data.samples import Samples
from boundarylens.data.words import term_matrix, words_of
from boundarylens.embedding.embedding import Embedding
from boundarylens.questions.groups.conditions import FINE, Column, Terms, columns_of
from boundarylens.questions.groups.regions import Regions, regions_of
from boundarylens.questions.groups.textures import TEXTURES, textures

MOST_COLUMNS = 60  # of a table's quantities
_RAREST_TERM = 5
_PER_BIN = 4  # samples, at the least
_HINTS, _UNUSUAL = 3, 0.35  # the latter is how far the median rank is from the middle


@dataclass(frozen=True, eq=False)
class Traits:
    """`plain` columns have a name that a person knows, and `left_out` more were not searched.

    `sources` says in words what they all are. `looks` has the properties of images.
    """

    plain: list[Column]
    left_out: int
    regions: Regions | None
    sources: tuple[str, ...]
    looks: pd.DataFrame | None

    @property
    def count(self) -> int:
        return len(self.plain) + self.left_out + (self.regions is not None)

    def how_they_look(self, members: Array) -> list[str]:
        """A remark on the properties in which some images are most unusual, or none."""
        if self.looks is None:
            return []
        leans = self.looks.rank(pct=True)[members].median() - 0.5
        # The plainest properties come first, since a dark image is low in all the others too.
        named = leans.index[leans.abs() > _UNUSUAL][:_HINTS]
        words = [(ENDS | TEXTURES)[name][int(leans[name] > 0)] for name in named]
        return [f"mostly {', '.join(words)}"] * bool(words)

    def their_words(self, members: Array) -> list[str]:
        """A remark on the words that set some texts apart, or none."""
        found = []
        for column in (each for each in self.plain if isinstance(each, Terms)):
            inside, outside = column.sums(np.arange(len(members)), [members, ~members])
            leads = inside / members.sum() - 2 * outside / max(1, np.sum(~members))
            words = [f'"{column.terms[n]}"' for n in np.argsort(-leads)[:_HINTS] if leads[n] > 0.1]
            found += [f"often with {', '.join(words)}"] * bool(words)
        return found


def traits_of(samples: Samples | None, answers: Embedding, seed: int) -> Traits:
    wrong = answers.predictions != answers.labels
    plain = plain_traits(samples, (samples or answers).ids.metadata, wrong)
    is_table = samples is not None and samples.quantities is not None
    if answers.features is None or (is_table and not plain.left_out):
        return plain
    regions = regions_of(answers.require_features(), seed)
    sources = (*plain.sources, *["regions of the embedding"] * (regions is not None))
    return replace(plain, regions=regions, sources=sources)


def plain_traits(samples: Samples | None, metadata: pd.DataFrame | None, wrong: Array) -> Traits:
    """Those that need no embedding. Of a wide table, the columns that say most about `wrong`."""
    frames: dict[str, pd.DataFrame] = {}
    terms: list[Column] = []
    left_out, is_table = 0, samples is not None and samples.quantities is not None
    if samples is not None and is_table:
        frames["the table's columns"], left_out = _table(samples, wrong)
    elif samples is not None and samples.kind == "image":
        frames["the images' properties"] = image_properties(samples).join(textures(samples))
    elif samples is not None and samples.kind == "text":
        texts = samples.take(range(len(samples)))
        lengths = [len(words_of(str(text))) for text in texts]
        frames["words, phrases and lengths"] = pd.DataFrame({"length in words": lengths})
        terms = [Terms("text", *term_matrix(texts, phrases=True, fewest=_RAREST_TERM))]
    looks = frames.get("the images' properties")
    if metadata is not None:
        frames = {"the metadata": metadata, **frames}
    bins = int(np.clip(len(wrong) // _PER_BIN, 2, FINE))
    plain = [*terms, *(column for frame in frames.values() for column in columns_of(frame, bins))]
    return Traits(plain, left_out, None, tuple(frames), looks)


def _table(samples: Samples, wrong: Array) -> tuple[pd.DataFrame, int]:
    """The columns that a report may show, and how many of them a wide table has to leave out."""
    assert samples.quantities is not None
    places = np.array(list(samples.shown_columns().values()), int)
    parts = [np.r_[part] for part in chunks(len(samples), samples.shape[0])]
    quantities, dropped = places[samples.quantities[places]], np.zeros(0, int)
    if len(quantities) > MOST_COLUMNS:
        dropped = quantities[_least_telling(samples, parts, quantities, wrong - wrong.mean())]
    kept, names = np.setdiff1d(places, dropped), samples.column_names()
    rows = np.concatenate([samples.take(part)[:, kept] for part in parts])
    dtypes = samples.dtypes and [samples.dtypes[n] for n in kept]
    return as_frame(rows, [names[n] for n in kept], dtypes), len(dropped)


def _least_telling(samples: Samples, parts: list[Array], places: Array, excess: Array) -> Array:
    """Those whose means differ least between the errors and the rest."""
    sums = np.zeros((3, len(places)))
    for part in parts:
        values = np.nan_to_num(samples.take(part)[:, places].astype(np.float64))
        sums += excess[part] @ values, values.sum(axis=0), np.square(values).sum(axis=0)
    variances = np.maximum(sums[2] - sums[1] ** 2 / len(samples), 0)
    telling = np.divide(sums[0] ** 2, variances, out=np.zeros(len(places)), where=variances > 0)
    return np.argsort(-telling, kind="stable")[MOST_COLUMNS:]
