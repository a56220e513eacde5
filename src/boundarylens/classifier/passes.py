"""One pass of a bound model over samples, a chunk at a time."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from boundarylens.classifier import Classifier
from boundarylens.classifier.cache import remembering
from boundarylens.classifier.trial import FEW, naming_the_sample
from boundarylens.data.arrays import Array, batches
from boundarylens.data.samples import Samples
from boundarylens.progress import progress_bar
from boundarylens.threads import one_ahead

_CHUNK_VALUES, _CHUNK_SAMPLES, _CHUNK_BATCHES = 1 << 23, 2048, 64

Part = tuple[slice, Array | None, Array]


def answers_of(
    model: Classifier, samples: Samples, *, features: bool
) -> Generator[Part, None, None]:
    """Each chunk's rows, features and scores. Close it to give the model back."""
    count, room = len(samples), min(_CHUNK_SAMPLES, _CHUNK_VALUES // int(np.prod(samples.shape)))
    step = model.batch_size * int(np.clip(room // model.batch_size, 1, _CHUNK_BATCHES))
    title = f"{'Embedding with' if features else 'Asking'} {model.name}"
    parts, is_decoded = batches(count, step), getattr(samples.inputs, "are_decoded", False)
    rows_of_parts = (np.r_[each] for each in parts)
    # Files are decoded while the model works on the chunk before them.
    inputs = one_ahead(samples.take, rows_of_parts) if is_decoded else None
    with (
        closing(inputs or (samples.take(each) for each in rows_of_parts)) as chunks,
        model.active(samples.take(range(min(FEW, count))), count),
        remembering(model, features=features) as ask,
        progress_bar(title, count, "samples") as bar,
    ):
        for rows in parts:
            with naming_the_sample(model.scores, samples, np.r_[rows]):
                found = ask(next(chunks))
            yield rows, *found
            bar.update(rows.stop - rows.start)
