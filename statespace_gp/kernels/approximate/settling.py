"""Predicts from approximants that are close enough for what is asked.

A derivative magnifies the errors at high frequencies, and so does a prediction very near a precise
observation. The form that suits the data may not suit these. Each approximate term is tightened in
turn, until that no longer changes the answer.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from ...core.problem import Array
from ..base import Kernel
from ..combination import initial_variance
from .kernel import Approximate

Moments = tuple[Array, Array]  # means and variances

_SETTLED = 0.005  # of each variance; a mean may move by twice this share of its sd
_ROUNDING = 1e-13  # of a term's variance: no form resolves less


def has_forms(parts: Iterable[Kernel]) -> bool:
    """Whether any of their terms has a choice of state-space forms."""
    for part in parts:  # a generator would slow the small calls of exact kernels
        for leaf in part.leaves():
            if isinstance(leaf, Approximate) and any(leaf.forms()):
                return True
    return False


def resolution(parts: Iterable[Kernel]) -> tuple[float, float]:
    """The predicted variances between which closer forms of these parts may be needed."""
    low = high = 0.0
    for part in parts:
        for leaf in part.leaves():
            if has_forms([leaf]) and leaf.error_bound > _ROUNDING:
                variance = float(initial_variance(part))
                low += _ROUNDING * variance
                high += 2 * leaf.error_bound * variance / _SETTLED
    return low, high


def agree(old: Moments, new: Moments) -> bool:
    return _change(old, new) <= _SETTLED


def settle(
    kernel: Kernel,
    parts: Iterable[Kernel],
    predict: Callable[[Kernel], Moments],
    moments: Moments,
    floor: float = 0.0,
) -> tuple[Kernel, Moments]:
    """Improve on `moments`, which is predict(kernel), by tightening the terms in its `parts`.

    Values give a `floor`, which is added to their variances in judging a change. Their errors are
    within the form's bound, so the closest form will do. Those of derivatives have no bound.
    """
    leaves, wanted = list(kernel.leaves()), [leaf for part in parts for leaf in part.leaves()]
    for i, (name, leaf) in enumerate(kernel.named_leaves().items()):
        if not (isinstance(leaf, Approximate) and any(leaf is other for other in wanted)):
            continue
        change = 0.0
        for form in _rivals(leaf):
            if floor and form.state_dim < leaf.state_dim:
                break
            found = predict(kernel._with_leaves(iter([*leaves[:i], form, *leaves[i + 1 :]])))
            change = _change(moments, found, floor)
            if form.state_dim > leaf.state_dim and change > _SETTLED / 10:
                leaves[i], moments = form, found
            if change <= _SETTLED:
                break
        if change > _SETTLED and not floor:
            raise ValueError(
                f"this derivative of {name!r} is beyond its state-space forms: the two closest "
                f"differ by {change:.1%}. Choose a smoother kernel or a lower derivative, or "
                "accept an error by passing tol"
            )
    return kernel._with_leaves(iter(leaves)), moments


def _rivals(leaf: Approximate) -> Iterator[Approximate]:
    """The tighter forms of a kernel or, if it has none, the looser one that came before it."""
    before = None
    for loose, tight in pairwise(leaf.forms()):
        before = loose if tight.states <= leaf.state_dim else None
        if before is None:
            yield leaf.using(tight)
    if before is not None:
        yield leaf.using(before)


def _change(old: Moments, new: Moments, floor: float = 0.0) -> float:
    variance = np.maximum(new[1] + floor, 1e-300)
    shifts = np.abs(new[0] - old[0]) / np.sqrt(variance) / 2, np.abs(new[1] - old[1]) / variance
    return float(np.max(shifts, initial=0.0))
