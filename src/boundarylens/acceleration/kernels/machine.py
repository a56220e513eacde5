"""Compiling vector code for this processor, and running it on torch's own threads.

Threads of our own would compete with torch's, which spin for a while after each layer.
"""

import ctypes
import importlib
import math
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

# By torch's name for the instruction set: the floats in a vector, and LLVM's name for it.
_TARGETS = {"AVX512": (16, "x86-64-v4"), "AVX2": (8, "x86-64-v3")}
_COMPILING = threading.Lock()


@cache
def _openmp() -> Any:
    return ctypes.CDLL(torch._C.__file__)


@cache
def can_compile() -> bool:
    if sys.platform != "linux" or torch.backends.cpu.get_cpu_capability() not in _TARGETS:
        return False
    try:
        importlib.import_module("llvmlite.binding")
    except (ImportError, OSError):  # absent, or its library does not load here
        return False
    return hasattr(_openmp(), "GOMP_parallel")


def lanes() -> int:
    return _TARGETS[torch.backends.cpu.get_cpu_capability()][0]


def is_floats(x: Tensor) -> bool:
    return type(x) is Tensor and x.is_cpu and x.dtype == torch.float32


def is_plain(
    x: Tensor, shape: tuple[int, ...], layout: torch.memory_format = torch.channels_last
) -> bool:
    """Whether a kernel may read it: float32 of this shape and layout, in main memory."""
    return is_floats(x) and x.shape == shape and x.is_contiguous(memory_format=layout)


def even_block(count: int, largest: int, group: int) -> int:
    """A multiple of `group`, near `largest`, that gives each thread as many blocks."""
    threads = torch.get_num_threads()
    rounds = max(1, math.ceil(count / (threads * largest)))
    return group * max(1, math.ceil(count / (threads * rounds * group)))


class Kernel:
    """Independent tasks, shared evenly among the threads.

    `write(code, task, thread, *arguments)` writes one task. `kinds` are the arguments' types,
    `Tensor` or `int`. Nothing checks a tensor's size or layout here: the caller must.
    """

    def __init__(self, write: Callable[..., None], *kinds: type) -> None:
        from llvmlite import binding

        with _COMPILING:
            binding.initialize_native_target()
            binding.initialize_native_asmprinter()
            for name in ("omp_get_thread_num", "omp_get_num_threads"):
                binding.add_symbol(name, ctypes.cast(_openmp()[name], ctypes.c_void_p).value)
            module = binding.parse_assembly(_source(write, kinds))
            module.verify()
            processor = _TARGETS[torch.backends.cpu.get_cpu_capability()][1]
            target = binding.Target.from_default_triple().create_target_machine(processor)
            self._engine = binding.create_mcjit_compiler(module, target)  # owns the machine code
            self._engine.finalize_object()
            self._function = ctypes.c_void_p(self._engine.get_function_address("tasks"))
        self._record = ctypes.c_int64 * (1 + len(kinds))

    def __call__(self, tasks: int, *arguments: Tensor | int) -> None:
        numbers = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
        record = self._record(tasks, *numbers)
        _openmp().GOMP_parallel(self._function, record, torch.get_num_threads(), 0)


def _source(write: Callable[..., None], kinds: tuple[type, ...]) -> str:
    from llvmlite import ir

    from boundarylens.acceleration.kernels.code import ADDRESS, INDEX, Code, Value

    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INDEX.as_pointer()]), "tasks")
    code = Code(function, lanes())
    builder = code.builder

    def argument(position: int, kind: type) -> Value:
        number = builder.load(builder.gep(function.args[0], [INDEX(position)]))
        return Value(code, number if kind is int else builder.inttoptr(number, ADDRESS))

    def ask_openmp(name: str) -> Value:
        asking = ir.Function(module, ir.FunctionType(ir.IntType(32), []), name)
        return Value(code, builder.zext(builder.call(asking, []), INDEX))

    tasks, *arguments = (argument(*each) for each in enumerate((int, *kinds)))
    thread, threads = ask_openmp("omp_get_thread_num"), ask_openmp("omp_get_num_threads")
    first, last = tasks * thread // threads, tasks * (thread + 1) // threads
    with code.when(first < last), code.loop(last - first) as number:
        write(code, first + number, thread, *arguments)
    builder.ret_void()
    return str(module)
