"""One column of a table's data: its names, its cells, and how to stop at a bad one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .reader import Cells, Sheet
from .spelling import Kind, usual_kind

_SAMPLE = 100  # cells from which a column's kind is judged


@dataclass(frozen=True, eq=False)
class Column:
    """One column of the data rows.

    Attributes
    ----------
    number : int
        Its place, from 1.
    names : tuple of str
        Its name, and then what any other header rows call it. Empty if it has none.
    rows : ndarray
        The row of `sheet` that each cell is in.
    missing : collection of str
        The words, in lower case, that stand for no value.
    """

    number: int
    names: tuple[str, ...]
    cells: Cells
    rows: NDArray[np.intp]
    sheet: Sheet
    missing: Collection[str]

    def __str__(self) -> str:
        return f"column {shorten(self.names[0]) if self.names else self.number}"

    @cached_property
    def words(self) -> list[str]:
        """The words of its name, in lower case."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", self.names[0] if self.names else "")
        return re.findall(r"[^\W_]+", spaced.lower())

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        return np.asarray(self.cells != "")

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not empty, from top to bottom."""
        return list(self.cells[spread(np.flatnonzero(self.filled))])

    @cached_property
    def kind(self) -> Kind:
        return usual_kind(self.sample, self.missing)

    def respelled(self, spell: Callable[..., str], *others: Column) -> Column:
        """This column with each cell made anew, from itself and any beside it."""
        cells = map(spell, self.cells, *(other.cells for other in others))
        return replace(self, cells=np.array(list(cells), object))

    def fail(self, row: Any, problem: str) -> NoReturn:
        """Stop at one cell, naming its line."""
        cell = shorten(self.cells[row]) if self.cells[row] else "an empty cell"
        raise ValueError(f"line {self.sheet.line(self.rows[row])}: {cell} in {self} {problem}")

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Stop at the first bad cell, if there is one."""
        if bad.any():
            self.fail(bad.argmax(), problem)


def shorten(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def fold(name: str) -> str:
    """The form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spread(values: NDArray[Any]) -> NDArray[Any]:
    """A sample at even steps."""
    return values[:: len(values) // _SAMPLE + 1]
