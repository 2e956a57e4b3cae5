"""The sizes that the filter's loops run over, and copies of those loops for the smallest models.

A model with up to four states spends less time on arithmetic than on loops and memory. So for a
few *fixed* layouts the same source is compiled again with constant sizes, which unrolls every
loop and keeps the state in registers. They have one column, and one or two equal blocks that are
each observed through their first state.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .jit import MOST_UNROLLED, Function, inlined, unrolled
from .matrix import Matrix, local
from .problem import Array, Model


class Layout(NamedTuple):
    states: int
    columns: int
    block: int  # the size of each block, if the layout is fixed; or else 0
    loaded: int  # how many states have loadings
    model: Model


@inlined
def loaded_state(layout: Layout, index: int) -> int:
    return index * layout.block if layout.block else int(layout.model.support[index])


@inlined
def held(layout: Layout, matrix: Matrix) -> Matrix:
    """Work space in place of a matrix: registers if the layout is fixed, or else the matrix."""
    return local(matrix, matrix.rows, matrix.cols) if layout.block else matrix


@inlined
def extent(edges: Array, block: int) -> tuple[int, int]:
    """A block's first state and size. Unsigned indices are not checked for wrapping round."""
    start, stop = np.intp(edges[np.uintp(block)]), np.intp(edges[np.uintp(block + 1)])
    return int(start), int(stop - start)


@inlined
def _common_size(model: Model) -> int:
    """The size of one or two equal blocks that are observed through their first states, or 0."""
    blocks, size = model.spacing.size, int(model.edges[1])
    if blocks > 2 or model.support.size != blocks or model.edges[blocks] != blocks * size:
        return 0
    return size if model.support[0] == 0 and model.support[blocks - 1] == (blocks - 1) * size else 0


def specialised(function: Function) -> Function:
    """Compile a loop whose first argument is a layout, with a copy for each fixed one.

    The result takes the model, the number of columns, and whether a fixed layout may be used.
    """
    body = inlined(function)

    def dispatch(model: Model, columns: int, allowed: bool, *arguments: Any) -> Any:
        d = model.start.shape[0]
        size = _common_size(model) if allowed and columns == 1 else 0
        if d == size == 1:
            return body(Layout(1, 1, 1, 1, model), *arguments)
        if d == size == 2:
            return body(Layout(2, 1, 2, 1, model), *arguments)
        if d == size == 3:
            return body(Layout(3, 1, 3, 1, model), *arguments)
        if d == size == 4:
            return body(Layout(4, 1, 4, 1, model), *arguments)
        if d == 4 and size == 2:
            return body(Layout(4, 1, 2, 2, model), *arguments)
        return body(Layout(d, columns, 0, model.support.size, model), *arguments)

    dispatch.__qualname__ = f"{function.__qualname__}_specialised"
    return inlined(dispatch)


def each_block(backwards: bool) -> Callable[[Function], Function]:
    """Make a step on one block into a sweep over the blocks of a layout.

    The step's first arguments are the block's size, its first state and its first row in a table.
    """

    def decorate(function: Function) -> Function:
        step = unrolled(function, MOST_UNROLLED)

        def sweep(layout: Layout, *arguments: Any) -> None:
            size, edges, first = layout.block, layout.model.edges, 0
            if size:  # written out, so that the blocks' positions are constants too
                start = layout.states - size if backwards else 0
                step(size, start, 2 * size * start, *arguments)
                if layout.states > size:
                    step(size, size - start, 2 * size * (size - start), *arguments)
                return
            for b in range(edges.size - 1 if backwards else 0):
                first += 2 * extent(edges, b)[1] ** 2
            for index in range(edges.size - 1):
                start, size = extent(edges, edges.size - 2 - index if backwards else index)
                first -= 2 * size * size * backwards
                step(size, start, first, *arguments)
                first += 2 * size * size * (not backwards)

        sweep.__qualname__ = f"{function.__qualname__}_sweep"
        return inlined(sweep)

    return decorate
