"""Comparing models by their evidence and their predictions, and averaging over them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..core.problem import Array
from ..inference.gp import GP
from ..inference.progress import progress_bar
from ..inference.sampling.averaged import DRAWS, Averaged, Share, leave_out
from ..inference.sampling.flat import completion
from ..inference.sampling.importance import evidence
from ..inference.sampling.target import Target
from ..inputs import check_choice, read_rng
from ..inputs.design import table
from ..kernels import Constant, Sum
from ..model.parameters import Fixed

if TYPE_CHECKING:
    import pandas as pd

MOST_MODELS = 256
_ROUGH = 0.15  # a standard error of the log evidence
_MATTERS = 7.0  # how far below the best log evidence a model still does


class Candidate(NamedTuple):
    gp: GP
    columns: tuple[str, ...]


class ModelComparison(Averaged):
    """What `compare_models` found. Its predictions are averages over the models.

    Attributes
    ----------
    table : DataFrame
        A row for each model, the most probable first, with these columns:

        - log_evidence, evidence_se: the log density of the data with every parameter integrated
          out, and its Monte Carlo standard error;
        - probability: the model's posterior probability, if all were equally probable before;
        - loo, loo_se: the sum of the log densities of each value given the others, and its
          standard error;
        - loo_gap, gap_se: how far that is below the best, and the standard error of the gap;
        - stacking: the weights of the average that has the best such score.
    inclusion : DataFrame
        The prior and posterior probability that each term or column of `X` is in the model.
    models : dict of str to GP
        Each with its default priors, at the main mode of its posterior.
    best : str
        The name of the most probable.
    """

    def __init__(
        self, shares: Mapping[str, Share], table: pd.DataFrame, weights: str, columns: list[str]
    ) -> None:
        import pandas as pd

        weighted = [share._replace(weight=table[weights][name]) for name, share in shares.items()]
        super().__init__(weighted, columns)
        self.table, self.best = table, table.index[0]
        self.models = {name: _typical(share.target) for name, share in shares.items()}
        self._names = [name for name in self._names if name != _NOTHING.name]
        has = pd.DataFrame([_parts(share) for share in shares.values()], list(shares)).notna()
        chances = {"prior": has.mean(), "posterior": has.mul(table.probability, axis=0).sum()}
        self.inclusion = pd.DataFrame(chances).clip(upper=1.0)

    def __repr__(self) -> str:
        text = self.table.rename_axis(None).to_string(float_format="{:.2f}".format)
        open_ = self.inclusion[self.inclusion.prior < 1].posterior
        chances = ", ".join(f"{name} {chance:.2f}" for name, chance in open_.items())
        return text + f"\n\nProbability of inclusion: {chances}" * bool(chances)


_NOTHING = Constant(Fixed(0.0), name="nothing")


def _parts(share: Share) -> dict[str, bool]:
    return {name: True for name in share.names if name != _NOTHING.name}


def _typical(target: Target) -> GP:
    return target.model(target.modes[0].x) if target.modes else target.gp


def compare_models(
    models: Any,
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    X: Any = None,
    keep: str | Sequence[str] = (),
    weights: str = "probability",
    rng: Any = 0,
    progress: bool | None = None,
    **described: Any,
) -> ModelComparison:
    """Score candidate models on the same data, with their parameters integrated out.

    Parameters without priors get the weak ones of `GP.mcmc`. So, in the evidence, do the
    coefficients of trends and regressors, which makes models with different ones comparable.

    Parameters
    ----------
    models : GP, or a list or dict of candidates
        A candidate is a GP, which uses all of `X`, or a pair of a GP and the names of its
        columns. One GP alone stands for every subset of its terms and of the columns of `X`.
    t, y, yerr, X, **described
        The data, as for `GP.fit`.
    keep : str or list of str
        The terms and columns that every such subset has.
    weights : {"probability", "stacking"}
        The column of the table by which predictions are averaged.
    rng : int or numpy.random.Generator
    progress : bool, optional
        Whether to show progress. By default a slow comparison does, on a terminal.
    """
    check_choice(weights, "weights", ("probability", "stacking"))
    given = {} if X is None else table(X, len(t))
    keep = [keep] if isinstance(keep, str) else list(keep)
    if isinstance(models, GP):
        candidates = _subsets(models, list(given), keep)
    elif keep:
        raise ValueError("keep is for the subsets of one GP, but models has several")
    else:
        candidates = _listed(models, list(given))
    targets = {}
    for name, (gp, columns) in candidates.items():
        own = {column: given[column] for column in columns} if columns else None
        own = X if len(columns) == len(given) else own
        targets[name] = Target(gp, t, y, yerr, described | {"X": own})
    _check_comparable(targets)

    rng = read_rng(rng)
    shares, scores, densities = {}, [], []
    bar = progress_bar(progress, iterable=targets, desc="models")
    for name in bar:
        target = targets[name]
        try:
            value, error, draws = evidence(target, 5 * DRAWS, rng)
        except ValueError as cause:
            raise ValueError(f"in the model {name!r}, {cause}") from cause
        shares[name] = Share(1.0, target, draws)
        scores.append((value + completion(_typical(target), target.solver), error))
        densities.append(leave_out(shares[name]).log_density)
    found = _tabulate(list(shares), np.array(scores), np.array(densities))
    near = found.log_evidence > found.log_evidence.max() - _MATTERS
    if rough := list(found.index[near & (found.evidence_se > _ROUGH)]):
        message = f"the evidence of {rough} is rough: there may be many modes, so tighten priors"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return ModelComparison(shares, found, weights, list(given))


def _check_comparable(targets: Mapping[str, Target]) -> None:
    """Refuse densities beside probabilities, and flat coefficients that cannot be completed."""

    def outcome(target: Target) -> tuple[str, Any]:
        likelihood, data = target.gp.likelihood, target.solver.data
        if likelihood is None or likelihood.noisy:
            return "real values", None
        flat = target.gp.kernel.diffuse, data.schema.columns
        return f"{type(likelihood).__name__} outcomes", likelihood.classes and (likelihood, flat)

    (first, (kind, classes)), *others = ((name, outcome(own)) for name, own in targets.items())
    for name, (other_kind, other_classes) in others:
        if other_kind != kind:
            raise ValueError(
                f"{first!r} takes y for {kind} and {name!r} for {other_kind}, so their scores "
                "cannot be compared"
            )
        if other_classes != classes:
            raise ValueError(
                f"{first!r} and {name!r} differ in their classes, trend or regressors. With "
                "Categorical, their diffuse likelihoods cannot be compared"
            )


def _tabulate(names: list[str], scores: Array, densities: Array) -> pd.DataFrame:
    """A value that alone determines a coefficient in any model is scored in none."""
    import pandas as pd

    values, errors = scores.T
    densities = densities[:, np.isfinite(densities).all(axis=0)]
    if (count := densities.shape[1]) < 2:
        raise ValueError(f"a comparison needs 2 values that the others can predict, got {count}")
    gaps = densities[densities.sum(axis=1).argmax()] - densities
    columns = {
        "log_evidence": values,
        "evidence_se": errors,
        "probability": softmax(values),
        "loo": densities.sum(axis=1),
        "loo_se": math.sqrt(count) * densities.std(axis=1, ddof=1),
        "loo_gap": gaps.sum(axis=1),
        "gap_se": math.sqrt(count) * gaps.std(axis=1, ddof=1),
        "stacking": stack(densities),
    }
    frame = pd.DataFrame(columns, pd.Index(names, name="model"))
    return frame.sort_values("log_evidence", ascending=False, kind="stable")


def stack(log_densities: Array) -> Array:
    """The weights of the rows' mixture that has the highest sum of log densities."""
    from scipy.optimize import minimize

    densities = np.exp(log_densities - log_densities.max(axis=0))
    count, size = densities.shape

    def loss(weights: Array) -> tuple[float, Array]:
        """Its minimum over weights that are not negative has them adding up to one."""
        mixed = weights @ densities + 1e-12
        return size * weights.sum() - np.log(mixed).sum(), size - densities @ (1 / mixed)

    start, bounds = np.full(count, 1 / count), [(0, None)] * count
    weights = minimize(loss, start, jac=True, bounds=bounds, tol=1e-13).x
    return weights / weights.sum()


def _listed(models: Any, columns: list[str]) -> dict[str, Candidate]:
    if not isinstance(models, Mapping | list | tuple):
        raise TypeError(f"models must be a GP, or a list or dict of them, got {models!r}")
    if not 0 < len(models) <= MOST_MODELS:
        raise ValueError(f"models must hold from 1 to {MOST_MODELS} candidates, got {len(models)}")
    found: dict[str, Candidate] = {}
    named = isinstance(models, Mapping)
    for key, entry in models.items() if isinstance(models, Mapping) else enumerate(models):
        gp, own = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, columns)
        if not isinstance(gp, GP):
            raise TypeError(f"models[{key!r}] must be a GP or a pair (GP, columns), got {entry!r}")
        own = [own] if isinstance(own, str) else list(map(str, own))
        if unknown := [name for name in own if name not in columns]:
            raise ValueError(f"models[{key!r}] names the column {unknown[0]!r}; X has {columns}")
        name = str(key) if named else " + ".join(dict.fromkeys([*gp.kernel.components(), *own]))
        name += f" ({key})" * (name in found)
        found[name] = Candidate(gp, tuple(column for column in columns if column in own))
    return found


def _subsets(gp: GP, columns: list[str], keep: list[str]) -> dict[str, Candidate]:
    """Terms keep the names that they have in the whole model. A drift goes with its column."""
    terms = {name: part.named(name) for name, part in gp.kernel.components().items()}
    names = list(dict.fromkeys([*terms, *columns]))
    if unknown := [name for name in keep if name not in names]:
        raise ValueError(f"keep must name some of {names}, got {unknown[0]!r}")
    if 2 ** (count := len(set(names) - set(keep))) > MOST_MODELS:
        raise ValueError(
            f"{count} optional terms and columns make {2**count:,} models, and the limit is "
            f"{MOST_MODELS}: name some in keep, or list the candidates"
        )
    found = {}
    for flags in product(*([True] if name in keep else [True, False] for name in names)):
        chosen = [name for name, flag in zip(names, flags, strict=True) if flag]
        parts = [
            part
            for name, part in terms.items()
            if name in chosen and getattr(part, "column", name) in chosen
        ]
        model = gp.with_options(kernel=Sum(*parts or [_NOTHING]))
        own = tuple(name for name in columns if name in chosen)
        found[" + ".join(chosen) or "noise alone"] = Candidate(model, own)
    return found
