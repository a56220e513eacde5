"""Writing vector code in Python: each operation on a `Value` appends an LLVM instruction."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

INDEX, FLOAT = ir.IntType(64), ir.FloatType()
ADDRESS = FLOAT.as_pointer()
_LANE = ir.IntType(32)
_ROUNDER = 1.5 * 2**23 + 127  # a sum with it is a whole number, whose last bits make an exponent
_LEAST_POWER = -80  # so that no later product is subnormal, which is slow


@dataclass(frozen=True, eq=False)
class Value:
    """An integer, a condition, a vector of floats, or an address that counts in floats."""

    code: "Code"
    raw: Any

    def _apply(self, other: "Operand", on_integers: str, on_vectors: str = "") -> "Value":
        builder, operand = self.code.builder, self.code.like(other, self.raw.type)
        if self.raw.type == self.code.vector:  # "contract" lets a product and a sum be one step
            result = getattr(builder, on_vectors)(self.raw, operand, flags=["contract"])
        else:
            result = getattr(builder, on_integers)(self.raw, operand)
        return Value(self.code, result)

    def __add__(self, other: "Operand") -> "Value":
        if self.raw.type == ADDRESS:
            return Value(self.code, self.code.builder.gep(self.raw, [self.code.like(other, INDEX)]))
        return self._apply(other, "add", "fadd")

    def __sub__(self, other: "Operand") -> "Value":
        return self._apply(other, "sub", "fsub")

    def __mul__(self, other: "Operand") -> "Value":
        return self._apply(other, "mul", "fmul")

    def __truediv__(self, other: "Value") -> "Value":
        return self._apply(other, "", "fdiv")

    def __floordiv__(self, other: "Operand") -> "Value":
        return self._apply(other, "udiv")

    def __mod__(self, other: "Operand") -> "Value":
        return self._apply(other, "urem")

    def __and__(self, other: "Value") -> "Value":
        return self._apply(other, "and_")

    def __lt__(self, other: "Operand") -> "Value":
        """False for NaN. Integers are unsigned, so a negative one is not below any limit."""
        builder = self.code.builder
        compare = (
            builder.fcmp_ordered if self.raw.type == self.code.vector else builder.icmp_unsigned
        )
        return Value(self.code, compare("<", self.raw, self.code.like(other, self.raw.type)))

    def choose(self, if_true: "Value", if_false: "Value") -> "Value":
        return Value(self.code, self.code.builder.select(self.raw, if_true.raw, if_false.raw))

    def at_least(self, floor: "Value") -> "Value":
        """NaN stays NaN."""
        return (self < floor).choose(floor, self)

    def at_most(self, limit: "Value | int") -> "Value":
        return (self < limit).choose(self, Value(self.code, self.code.like(limit, INDEX)))

    def power_of_two(self) -> "Value":
        """For a vector that is at most 0; NaN stays NaN."""
        builder, whole = self.code.builder, ir.VectorType(_LANE, self.code.lanes)
        power = self.at_least(self.code.constant(_LEAST_POWER))
        rounded = power + _ROUNDER
        rest, series = power - (rounded - _ROUNDER), self.code.constant(0)
        for n in reversed(range(8)):
            series = series * rest + math.log(2) ** n / math.factorial(n)
        bits = builder.shl(builder.bitcast(rounded.raw, whole), whole([23] * self.code.lanes))
        return series * Value(self.code, builder.bitcast(bits, self.code.vector))

    def copy_from(self, address: "Value") -> None:
        """One float."""
        self.code.builder.store(self.code.builder.load(address.raw), self.raw)

    def load(self) -> "Value":
        return Value(self.code, self.code.builder.load(self._of_vectors(), align=4))

    def store(self, vector: "Value") -> None:
        self.code.builder.store(vector.raw, self._of_vectors(), align=4)

    def broadcast(self) -> "Value":
        """The one float at this address, in every lane."""
        builder, blank = self.code.builder, self.code.vector(ir.Undefined)
        first = builder.insert_element(blank, builder.load(self.raw), _LANE(0))
        from_first = ir.VectorType(_LANE, self.code.lanes)(None)
        return Value(self.code, builder.shuffle_vector(first, blank, from_first))

    def prefetch(self) -> None:
        """Start reading it into the second-level cache. Any address is safe."""
        builder, byte = self.code.builder, ir.IntType(8).as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [byte, _LANE, _LANE, _LANE])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte], signature)
        builder.call(hint, [builder.bitcast(self.raw, byte), _LANE(0), _LANE(2), _LANE(1)])

    def _of_vectors(self) -> Any:
        return self.code.builder.bitcast(self.raw, self.code.vector.as_pointer())


Operand = Value | int | float


class Code:
    """The body of one function, for a processor whose vectors hold `lanes` floats."""

    def __init__(self, function: Any, lanes: int) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.lanes, self.vector = lanes, ir.VectorType(FLOAT, lanes)

    def like(self, operand: Operand, kind: Any) -> Any:
        if isinstance(operand, Value):
            return operand.raw
        return kind([float(np.float32(operand))] * self.lanes if kind == self.vector else operand)

    def constant(self, number: float) -> Value:
        return Value(self, self.like(number, self.vector))

    def index(self, number: int) -> Value:
        return Value(self, INDEX(number))

    @contextmanager
    def loop(
        self, stop: Operand, step: int = 1, sums: list[Value] | None = None
    ) -> Iterator[Value]:
        """Repeat the block for range(0, stop, step), which must not be empty.

        What the block puts in the list `sums` is carried to the next round, and out of the loop.
        """
        builder, sums = self.builder, sums or []
        before, body = builder.block, builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        firsts = [self.index(0), *sums]
        merges = [builder.phi(first.raw.type) for first in firsts]
        counter, *sums[:] = (Value(self, merge) for merge in merges)
        yield counter
        counter += step
        for merge, first, last in zip(merges, firsts, [counter, *sums]):
            merge.add_incoming(first.raw, before)
            merge.add_incoming(last.raw, builder.block)
        after = builder.append_basic_block()
        builder.cbranch((counter < stop).raw, body, after)
        builder.position_at_end(after)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.raw):
            yield
