"""How kernels are compiled, and the array types that they take."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic
from numpy.typing import NDArray

from orderest_sql.core.arrays.cache import KernelCache

Array: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[np.int32]
# Unsigned, which spares each look-up Numba's test for a negative index.
Indices: TypeAlias = NDArray[np.uint32]
Integers: TypeAlias = NDArray[np.int64]
Reals: TypeAlias = NDArray[np.float64]

# Casts for kernels. Numba compiles a helper once for each mix of integer types that it is called with.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without reference counts (`_nrt`), χ_n of a long cycle takes a fifth less time.
_HELPER_FLAGS = _FLAGS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, and cache. Kernels are serial: Numba's own threads abort inside a DuckDB UDF."""
    compiled = numba.njit(**_FLAGS)(function)
    with suppress(RuntimeError, ValueError):  # no folder can hold the cache
        # This is all that `cache=True` does, and Numba has no public way to choose the class.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that only kernels call, and that allocates nothing, so that it need count no references."""
    return cast(Function, numba.njit(**_HELPER_FLAGS)(function))


def summing(function: Function) -> Function:
    """An `inlined` helper whose sums may be taken in any order, so that its loops can be vectorised."""
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **_HELPER_FLAGS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts loading that item into the cache, and does not wait.

    It halves the time for one pooled group of 10 million events.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        item = builder.gep(data, [context.cast(builder, arguments[1], index, numba.intp)])
        for_reading = [context.get_constant(numba.int32, flag) for flag in (0, 3, 1)]
        operands = [builder.bitcast(item, cgutils.voidptr_t), *for_reading]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return numba.void(array, index), generate


def frozen(array: Array) -> Array:
    """A read-only view. Engines lend read-only arrays, and a kernel is compiled anew for each kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("orderest_sql.") and sys.stderr and sys.stderr.isatty():
            self.given = True
            print("orderest: compiling for this machine, which takes a few seconds once.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
