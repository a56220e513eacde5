"""A torch model of texts, with other vectors in place of its tokens' embeddings."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.classifier.text_space import TextSpace
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.data.words import words_of
from boundarylens.errors import BoundaryLensError
from boundarylens.models.torch_calling import Calling
from boundarylens.models.torch_trials import agree

_MASK = "attention_mask"
_UNSEEN = -1e4  # added to an attention score; it fits in half precision
_TOKENS_A_WORD = 6  # of the nearest tokens, many are only pieces of words
_TOKENS_AT_ONCE, _COMPARED_TOKENS = 1024, 24


@dataclass(frozen=True)
class _Read:
    """One text by itself: what the module is called with, its token ids and their embeddings."""

    inputs: Any
    ids: Tensor
    vectors: Tensor

    @property
    def has_mask(self) -> bool:
        return hasattr(self.inputs, "keys") and _MASK in self.inputs

    def repeated(self, count: int) -> Any:
        def many(value: Any) -> Any:
            is_batch = isinstance(value, Tensor) and value.shape[:1] == (1,)
            return value.repeat(count, *[1] * (value.ndim - 1)) if is_batch else value

        if isinstance(self.inputs, Tensor):
            return many(self.inputs)
        return {key: many(self.inputs[key]) for key in self.inputs}


def _ids_of(inputs: Any) -> Any:
    if not hasattr(inputs, "keys"):
        return inputs
    return inputs["input_ids" if "input_ids" in inputs else next(iter(inputs))]


def _padded(parts: Sequence[Tensor]) -> Tensor:
    return nn.utils.rnn.pad_sequence(list(parts), batch_first=True)


def text_space_of(
    module: nn.Module, calling: Calling, example: Array, note: Callable[[int], None]
) -> TextSpace | None:
    """The space of the layer that is given the token ids, or of a transform that gives vectors."""
    inputs = calling.prepared(example[:1])
    if not isinstance(ids := _ids_of(inputs), Tensor) or isinstance(module, torch.jit.ScriptModule):
        return None
    if ids.is_floating_point():
        return TransformedTexts(module, calling, note) if ids is inputs else None
    readers: list[nn.Module] = []

    def listen(layer: nn.Module, given: Any, _: Any) -> None:
        if given and given[0].shape == ids.shape and given[0].cpu().equal(ids.cpu()):
            readers.append(layer)

    with ExitStack() as stack:
        for part in module.modules():
            if isinstance(part, nn.Embedding | nn.EmbeddingBag):
                stack.enter_context(part.register_forward_hook(listen))
        calling.output(module, inputs)
    return TokenEmbeddings(module, calling, readers[0], note) if readers else None


class TransformedTexts(TextSpace):
    """For a network whose transform is a vectoriser."""

    description = "the vectors that the model's transform makes of the three texts"

    def __init__(self, module: nn.Module, calling: Calling, note: Callable[[int], None]) -> None:
        self._module, self._calling, self._note = module, calling, note

    def tokens(self, text: str) -> Hashable:
        return to_numpy(self._calling.prepared(np.array([text], object))).tobytes()

    def blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        outputs = []
        for group in np.unique(groups):
            vectors, own = self._calling.prepared(anchors[group]), weights[groups == group]
            for rows in batches(len(own), _TOKENS_AT_ONCE):
                self._note(len(own[rows]))
                points = torch.tensordot(torch.tensor(own[rows]).to(vectors), vectors, 1)
                outputs.append(self._calling.output(self._module, points))
        return to_numpy(torch.cat(outputs))


class TokenEmbeddings(TextSpace):
    """Texts are aligned at their first token, and a shorter one has zeros beyond its end.

    Such a position gets only as much attention as the texts that reach it have weight. A model
    that takes no such mask reads the blend once at each text's length, and its outputs are mixed.
    Either way, a text with all the weight gets the model's own answer.
    """

    description = "the three texts' token embeddings, aligned at their first token"

    def __init__(
        self, module: nn.Module, calling: Calling, layer: Any, note: Callable[[int], None]
    ) -> None:
        self._module, self._calling, self._layer, self._note = module, calling, layer, note
        self._tokenizer: Any = getattr(calling.preprocessing.transform, "tokenizer", None)
        self._fades, self._checked_length = True, 0
        self._fades_alone: bool | None = None

    def _read(self, text: str) -> _Read:
        inputs = self._calling.prepared(np.array([text], object))
        ids = _ids_of(inputs).to(self._calling.device)
        vectors = self._layer(ids).detach()
        return _Read(inputs, ids[0], vectors.reshape(-1, vectors.shape[-1]))

    @contextmanager
    def _embedded_as(self, vectors: Tensor) -> Iterator[None]:
        """Only the first call is the text's: a decoder may share the layer."""
        waiting = [vectors]
        with self._layer.register_forward_hook(
            lambda _, __, own: waiting.pop().to(own.dtype).reshape(own.shape) if waiting else None
        ):
            yield

    def _output(self, read: _Read, vectors: Tensor, **others: Tensor) -> Tensor:
        inputs = read.repeated(len(vectors))
        with self._embedded_as(vectors[:, : len(read.vectors)].clone()):
            return self._calling.output(self._module, inputs | others if others else inputs)

    def tokens(self, text: str) -> Hashable:
        """Only the first, since two models may pad or cut a text to different lengths."""
        read = self._read(text)
        ids = read.ids[_reach(read) > 0] if read.has_mask else read.ids
        return tuple(ids[:_COMPARED_TOKENS].tolist())

    def blends(self, anchors: Array, groups: Array, weights: Array) -> Array:
        outputs = []
        for group in np.unique(groups):
            texts = [self._read(text) for text in anchors[group]]
            vectors = _padded([each.vectors for each in texts]).to(self._calling.precise)
            own = torch.tensor(weights[groups == group]).to(vectors)
            blend = self._faded if self._can_fade(texts, vectors) else self._at_each_length
            size = _TOKENS_AT_ONCE * (1 if self._calling.device.type == "cpu" else 16)
            for rows in batches(len(own), max(1, size // vectors.shape[1])):
                self._note(len(own[rows]))
                outputs.append(blend(texts, vectors, own[rows]).to(vectors.dtype))
        return to_numpy(torch.cat(outputs))

    def _faded(self, texts: list[_Read], vectors: Tensor, weights: Tensor) -> Tensor:
        mask = _fading(weights @ _padded([_reach(each) for each in texts]).to(weights))
        longest = max(texts, key=lambda each: (len(each.ids), int(each.inputs[_MASK].sum())))
        return self._output(longest, torch.tensordot(weights, vectors, 1), **{_MASK: mask})

    def _at_each_length(self, texts: list[_Read], vectors: Tensor, weights: Tensor) -> Tensor:
        points, shares = torch.tensordot(weights, vectors, 1), weights.clamp(min=0)
        shares, total = shares / shares.sum(1, keepdim=True), None
        for text, share in zip(texts, shares.T):
            if len(rows := share.nonzero()[:, 0]):
                output = self._output(text, points[rows]).to(points).reshape(len(rows), -1)
                total = output.new_zeros(len(points), output.shape[1]) if total is None else total
                total[rows] += share[rows, None] * output
        assert total is not None
        return total

    def _can_fade(self, texts: list[_Read], vectors: Tensor) -> bool:
        """It is tried on the texts themselves, and again on longer ones, for local attention."""
        if not all(each.has_mask for each in texts):
            return False
        lengths = {int(each.inputs[_MASK].sum()) for each in texts}
        if self._fades and max(lengths) > self._checked_length:
            corners = torch.eye(len(texts)).to(vectors)
            own = self._at_each_length(texts, vectors, corners)
            try:
                faded = self._faded(texts, vectors, corners).to(own).reshape(own.shape)
                self._fades = agree(faded.to(self._calling.dtype), own.to(self._calling.dtype))
            except BoundaryLensError:
                self._fades = False
            self._checked_length = max(lengths) if len(lengths) > 1 else self._checked_length
        return self._fades

    @cached_property
    def _lengths(self) -> Tensor:
        return self._layer.weight.float().norm(dim=1).clamp(min=1e-12)

    def close_words(self, words: Sequence[str], count: int) -> list[list[str]] | None:
        if self._tokenizer is None:
            return None
        table, found = self._layer.weight.float(), []
        pieces = [self._pieces(word) for word in words]
        places = torch.stack([table[ids].sum(0) for ids in pieces])
        nearest = (places @ table.T / self._lengths).topk(min(_TOKENS_A_WORD * count, len(table)))
        for word, own, near in zip(words, pieces, nearest.indices.tolist()):
            spelled = ((self._tokenizer.decode([token]).strip(), token) for token in near)
            whole = (w.lower() for w, token in spelled if w.isalpha() and self._is(w, token))
            others = [w for w in dict.fromkeys(whole) if w != word and words_of(w) == [w]]
            found.append(others[:count] if set(own) - {self._tokenizer.unk_token_id} else [])
        return found

    def _pieces(self, word: str) -> list[int]:
        return self._tokenizer.encode(f" {word}", add_special_tokens=False)

    def _is(self, word: str, token: int) -> bool:
        return self._pieces(word) == [token]

    def foreseen(self, text: str, pair: tuple[int, int], others: Sequence[str]) -> Array | None:
        read = self._read(text)
        if len(read.vectors) != len(read.ids):
            return None
        self._note(1)
        try:
            with torch.inference_mode(False), torch.enable_grad():
                vectors = read.vectors.to(self._calling.precise).clone().requires_grad_()
                kept = torch.ones_like(vectors[:, 0]).requires_grad_()
                masks = {_MASK: _fading(kept[None] * _reach(read))} if self._fades_one(read) else {}
                output = self._output(read, vectors[None], **masks).reshape(-1)
                output = torch.cat([-output, output]) if len(output) == 1 else output
                gap = output[pair[1]] - output[pair[0]]
                slopes, held = torch.autograd.grad(gap, [vectors, kept], materialize_grads=True)
        except (RuntimeError, IndexError, BoundaryLensError):  # quantised, or it lacks the class
            return None
        # A token that goes altogether is told better by its attention than by its embedding.
        without = -held if masks else -(slopes * read.vectors).sum(1)
        return np.array([_first_order(read, self._read(each), slopes, without) for each in others])

    def _fades_one(self, read: _Read) -> bool:
        """Only the order of the queries rests on it, so one trial is enough."""
        if self._fades_alone is None:
            with torch.no_grad():
                vectors = read.vectors[None].to(self._calling.precise)
                self._fades_alone = self._can_fade([read], vectors)
        return self._fades_alone


def _reach(read: _Read) -> Tensor:
    return read.inputs[_MASK][0].to(read.vectors.device)


def _fading(shares: Tensor) -> Tensor:
    """The mask that leaves each position a share of the attention that it would get."""
    bias = torch.where(shares > 0, shares.clamp(min=1e-30).log().where(shares <= 1, 0), _UNSEEN)
    return bias[:, None, None].expand(-1, 1, bias.shape[1], -1)


def _first_order(before: _Read, after: _Read, slopes: Tensor, without: Tensor) -> float:
    """The tokens that differ are taken to turn into the mean of those that replace them."""
    old, new = before.ids.tolist(), after.ids.tolist()
    shorter = min(len(old), len(new))
    start = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    same = next((n for n in range(shorter - start) if old[~n] != new[~n]), shorter - start)
    gone, come = slice(start, len(old) - same), after.vectors[start : len(new) - same]
    if not len(come):
        return float(without[gone].sum())
    return float((slopes[gone] * (come.mean(0) - before.vectors[gone])).sum())
