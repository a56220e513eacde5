"""Answering for a torch module with its fused copy, for as long as the two agree."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boundarylens.acceleration.fusion import fused_copy
from boundarylens.acceleration.leading_layer import cut_after_leading_layer
from boundarylens.acceleration.streams import in_rounds, in_streams, shared_batches
from boundarylens.acceleration.switch import LOG, switched_off
from boundarylens.classifier.outputs import as_logits, same_gaps
from boundarylens.data.arrays import Array, batches, to_numpy
from boundarylens.errors import BoundaryLensError, NotFinite, summary
from boundarylens.recomputing import ATTEMPT, StartAgain

_WORTH_FUSING = 1e10  # multiplications: about as long as the set-up takes, several times over
_FIRST_CHECK, _LEAST_CHECK, _POINTS_PER_CHECK = 12, 4, 256
_CHECKED_WORK = 4e9  # multiplications: a heavy model is checked on fewer points a call
_TIE = 8  # times the largest error seen in a lead

_UNEVEN_BATCHES = 4  # for each core, from which batches of unlike sizes keep all of them busy
_GRADIENT_ERROR = 0.05  # rounding flips a few ReLUs at their corner, which only a gradient feels

Ask = Callable[[nn.Module, Array], list[Tensor]]
Cut = Callable[[Array, int], list[Array]]


class _Disagrees(Exception):
    pass


class Accelerator:
    """The module itself answers a few points of each call, one in 256 after that, and near ties.

    If the copy's gaps between the leading classes differ on one of those, it is dropped.
    `tapped` names the layer whose input is read as the embedding. `multiplications` is the work of
    one point, and `stream_size` the batch of a core that works on its own, or 0 if none may.
    """

    def __init__(
        self,
        module: nn.Module,
        name: str,
        output: str,
        *,
        tapped: Any,
        wanted: bool,
        multiplications: float,
        stream_size: int,
    ) -> None:
        self._module, self._name, self._output, self._tapped = module, name, output, tapped
        self._wanted, self._stream_size = wanted, stream_size
        self._multiplications = max(1.0, multiplications)
        self._fused: nn.Module | None = None
        self.halves: tuple[nn.Module, nn.Module] | None = None  # cut after the first layer
        self._work, self._error, self._owed = 0.0, 0.0, float(_FIRST_CHECK)
        self._usual_lead = 0.0
        self._dropped = self._has_answered = False
        self._has_gradients: bool | None = None
        self._rng = np.random.default_rng(0)

    @property
    def engine(self) -> str:
        return "original" if self._fused is None else "fused"

    @property
    def modules(self) -> list[nn.Module]:
        """Those that `answer` may ask."""
        return [self._module] if self._fused is None else [self._module, self._fused]

    def expect(self, queries: int) -> None:
        """A call with about this many points begins. The copy is built once the calls repay it."""
        self._work += queries * self._multiplications
        least = np.clip(_CHECKED_WORK / self._multiplications, 1, _LEAST_CHECK)
        self._owed, self._has_answered = max(self._owed, least), False
        if self._dropped or self._work < _WORTH_FUSING:
            return
        if (attempt := ATTEMPT.get()) and attempt.exact:
            self._drop("a faster copy failed a check in this result")
        elif reason := switched_off(self._wanted) or self._obstacle():
            self._drop(reason)
        elif self._fused is None:
            try:
                self._fused = fused_copy(self._module, self._tapped)
                self.halves = cut_after_leading_layer(self._fused)
            except Exception as error:
                self._drop(f"it could not be copied ({summary(error)})")

    def _obstacle(self) -> str | None:
        module = self._module
        floats = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
        obstacles = {
            "it is not float32 on the CPU": any(
                not t.is_cpu or t.dtype != torch.float32 for t in floats
            ),
            "this build of torch has no oneDNN": not torch.backends.mkldnn.is_available(),
            "it has hooks, which fused layers would lose": any(
                part._forward_hooks or part._forward_pre_hooks for part in module.modules()
            ),
            "it is TorchScript": isinstance(module, torch.jit.ScriptModule),
            "its head is not a layer of its own": isinstance(self._tapped, tuple),
            "it gives labels only, which hide a near tie": self._output == "labels",
        }
        return next((reason for reason, holds in obstacles.items() if holds), None)

    def _drop(self, reason: str) -> None:
        LOG.info("%s runs as it is, because %s.", self._name, reason)
        self._fused, self.halves, self._dropped = None, None, True

    def answer(
        self,
        ask: Ask,
        count: int,
        batch_size: int,
        note: Callable[[int], None],
        cut: Cut | None = None,
        *,
        for_gradients: bool = False,
    ) -> list[Tensor]:
        """`ask(module, rows)` gives tensors for some of `count` points, the output first.

        `note` is told the number of points before each round. For points of unlike sizes,
        `cut(rows, size)` makes the batches, in any order. Gradients decide no class, so the copy's
        stand at near ties too; and their many calls into Python would hold up a second stream.
        """
        run = partial(self._run, ask, batch_size, note, cut, not for_gradients)
        everything, reason = np.arange(count), None
        if self._fused is not None:
            try:
                found = self._checked(
                    run(self._fused, everything), partial(run, self._module), not for_gradients
                )
                if attempt := ATTEMPT.get():
                    attempt.copies.add(self)
                return found
            except _Disagrees:
                self._drop("its faster copy gave other scores")
                self._take_back()
            except NotFinite:  # what such inputs give is for the module to say
                pass
            except Exception as error:
                reason = f"its faster copy failed ({summary(error)})"
        found = run(self._module, everything)  # if this fails too, the copy was not at fault
        if reason:
            self._drop(reason)
        return found

    def gradients(self, ask: Ask, count: int, batch_size: int) -> list[Tensor]:
        """Like `answer`, where the second tensor is a gradient. The first few are compared."""
        if self._fused is not None and self._has_gradients is None:
            rows = np.arange(min(count, _LEAST_CHECK))
            expected = ask(self._module, rows)[1].flatten(1)
            try:
                errors = (ask(self._fused, rows)[1].flatten(1) - expected).norm(dim=1)
                is_near = errors <= _GRADIENT_ERROR * expected.norm(dim=1)
                self._has_gradients = bool(2 * is_near.sum() > len(rows))
            except Exception:  # a layer of the copy has no gradient
                self._has_gradients = False
        if self._has_gradients:
            return self.answer(ask, count, batch_size, lambda _: None, for_gradients=True)
        return self._run(
            ask, batch_size, lambda _: None, None, False, self._module, np.arange(count)
        )

    def _run(
        self,
        ask: Ask,
        batch_size: int,
        note: Callable[[int], None],
        cut: Cut | None,
        may_stream: bool,
        module: nn.Module,
        rows: Array,
    ) -> list[Tensor]:
        size = min(self._stream_size, batch_size) * (may_stream and module is not self._module)
        if cut is None:
            shared = shared_batches(rows, size)
        else:
            shared = cut(rows, size) if size else []
            shared *= len(shared) >= _UNEVEN_BATCHES * torch.get_num_threads()
        if shared:
            rounds = in_rounds(shared, size * self._multiplications)
        elif cut is None:
            rounds = [[rows[each]] for each in batches(len(rows), batch_size)]
        else:
            rounds = [[each] for each in cut(rows, batch_size)]
        parts = []
        for turn in rounds:
            note(sum(map(len, turn)))
            parts += in_streams(partial(ask, module), turn)
        found = [torch.cat(column) for column in zip(*parts)]
        if cut is None:
            return found
        places = np.argsort(np.concatenate([each for turn in rounds for each in turn]))
        return [each[places] for each in found]  # the rows ascend

    def _take_back(self) -> None:
        """What the copy has answered for this result can no longer be trusted."""
        if (attempt := ATTEMPT.get()) and self in attempt.copies:
            raise StartAgain
        if self._has_answered:
            raise BoundaryLensError(
                f"the faster copy of {self._name} failed a check after it had given answers; ask "
                "again, which will use the model itself"
            )

    def _checked(
        self, found: list[Tensor], original: Callable[[Array], list[Tensor]], decides: bool
    ) -> list[Tensor]:
        scores = self._logits(found)
        leaders = np.partition(scores, -2, axis=1)[:, -2:]
        lead = leaders[:, 1] - leaders[:, 0]
        if not self._has_answered:  # refinement goes on to ask about near ties alone
            self._usual_lead = float(np.median(lead))

        def compared(rows: Array) -> list[Tensor]:
            expected = original(rows)
            truth = self._logits(expected)
            if not same_gaps(scores[rows], truth, self._output, usual_lead=self._usual_lead):
                raise _Disagrees
            errors = np.take_along_axis(scores[rows] - truth, np.argsort(truth)[:, -2:], axis=1)
            close = np.ptp(errors, axis=1)[(lead[rows] < 10) | (self._output == "logits")]
            self._error = max(self._error, close.max(initial=0))
            return expected

        self._owed += len(scores) / _POINTS_PER_CHECK
        if self._owed >= _LEAST_CHECK or not self._has_answered:
            drawn = self._rng.permutation(len(scores))[: int(self._owed)]
            if len(drawn) > 1:
                drawn[-1] = np.abs(leaders).max(axis=1).argmax()
            compared(np.unique(drawn))
            self._owed -= len(drawn)
        ties = np.flatnonzero(lead <= _TIE * self._error + 1e-6 * np.abs(leaders[:, 1]))
        if decides and len(ties):
            for ours, theirs in zip(found, original(ties)):
                ours[ties] = theirs
        self._has_answered = True
        return found

    def _logits(self, answers: list[Tensor]) -> Array:
        if not answers[0].isfinite().all():
            raise NotFinite
        return as_logits(to_numpy(answers[0]), self._name, self._output)
