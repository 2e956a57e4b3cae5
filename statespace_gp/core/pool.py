"""Work space for compiled code, which is handed out piece by piece and released all at once.

Numba's own arrays count their references with atomic instructions, which would take a fifth of
the filter's time. A pool is three addresses on its maker's stack: of the next free byte, of the
end of the latest slab, and of that slab. Each slab starts with the address of the one before.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import loop

Pool = Any  # for annotations

_LINE, _SLAB = 64, 1 << 16  # bytes
_NEXT, _END, _LATEST = range(3)

_allocate = types.ExternalFunction("NRT_Allocate", types.intp(types.intp))
_free = types.ExternalFunction("NRT_Free", types.void(types.intp))


@intrinsic
def make_pool(typing: Any) -> Any:
    """An empty pool, which the calling function must `release` before it returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pool = cgutils.alloca_once(builder, cgutils.intp_t, size=3)
        for i in range(3):
            builder.store(cgutils.intp_t(0), cgutils.gep(builder, pool, i))
        return pool

    return types.CPointer(types.intp)(), emit


@intrinsic
def pointer(typing: Any, address: Any, element: Any) -> Any:
    """An address as a pointer to numbers of a NumPy type."""
    kind = types.CPointer(element.instance_type)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.intp, element), emit


@loop
def release(pool: Pool) -> None:
    """Free all that was taken. The pool can then be used again."""
    while pool[_LATEST]:
        slab = pool[_LATEST]
        pool[_LATEST] = pointer(slab, types.intp)[0]
        _free(slab)
    pool[_NEXT] = pool[_END] = 0


@loop
def take(pool: Pool, count: int) -> Any:
    """The address of room for `count` 8-byte numbers. It starts a cache line, as lanes should."""
    size = (8 * count + _LINE - 1) & -_LINE
    if pool[_NEXT] + size > pool[_END]:
        length = max(size + _LINE, _SLAB)
        slab = _allocate(length)
        if not slab:
            release(pool)
            raise MemoryError("the model has too many states, or the series too many points")
        pointer(slab, types.intp)[0] = pool[_LATEST]
        pool[_NEXT], pool[_END], pool[_LATEST] = (slab + _LINE) & -_LINE, slab + length, slab
    pool[_NEXT] += size
    return pool[_NEXT] - size
