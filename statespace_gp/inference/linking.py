"""What a `GP` does differently when its likelihood is not Gaussian, before any inference."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs import NO_DESIGN, Data, read_described
from ..kernels import Trend
from ..likelihoods import Categorical, Likelihood
from ..model.parameters import Fixed, Param, require_values

if TYPE_CHECKING:
    from .gp import GP

_WILDEST = 3.0  # the sd that a trend of labels may gain in a step


def check_likelihood(likelihood: Any, noise: Any) -> None:
    if not isinstance(likelihood, Likelihood):
        raise TypeError(
            f"likelihood must be one such as sg.likelihoods.Poisson(), got {likelihood!r}"
        )
    given = noise.values() if isinstance(noise, Mapping) else [noise]
    if not likelihood.noisy and any(sd is not None and sd != 0 for sd in given):
        raise ValueError(
            f"{type(likelihood).__name__} takes no noise: for extra scatter, add a Matern12 "
            "with a short lengthscale to the kernel"
        )


def read_outcomes(
    likelihood: Likelihood, t: Any, y: Any, yerr: Any, **described: Any
) -> tuple[Likelihood, Data]:
    """`read_described` for a likelihood, which comes back knowing any classes."""
    if yerr is not None and not likelihood.noisy:
        raise ValueError(f"{type(likelihood).__name__} takes no yerr: its variance follows from f")
    likelihood, values = likelihood.encode(t if y is None else y)
    t, y = (values, None) if y is None else (t, values)
    return likelihood, read_described(t, y, yerr, **described, averaged=not likelihood.exposed)


def restrained(gp: GP, data: Data) -> GP:
    """Bound the sigma of a Trend that is learned from labels.

    They have no scale, so the diffuse likelihood of classes that can be separated rises for ever
    with sigma. At the bound, the trend wanders well past the link's range in each step.
    """
    limits = {}
    for name, leaf in gp.kernel.named_leaves().items():
        sigma = isinstance(leaf, Trend) and leaf.own_parameters()["sigma"]
        if sigma and sigma.free and not sigma.constrained and len(data.t) and np.ptp(data.t):
            most = _WILDEST * float(np.ptp(data.t) / len(data.t)) ** (0.5 - leaf.diffuse)
            limits[f"{name}.sigma"] = Param(sigma.value, bounds=(None, max(most, sigma.value or 0)))
    return gp.with_values(limits)


def for_classes(gp: GP, likelihood: Likelihood) -> GP:
    """The same model with a mean for each class. Only their differences matter."""
    if "scale" in gp.parameters():
        raise ValueError("Categorical takes no scale, which is for groups")
    given, labels = gp.arguments()["mean"], [str(label) for label in likelihood.classes]
    if type(given) is not dict:
        given = dict.fromkeys(labels[1:], given)
    if unknown := [label for label in given if label not in labels]:
        raise ValueError(f"mean names the class {unknown[0]!r}, but y has {labels}")
    means = dict.fromkeys(labels, 0.0) | {labels[0]: Fixed(0.0)} | given
    return gp.with_options(likelihood=likelihood, mean=means)


def sample_prior(gp: GP, t: Any, size: int | None, rng: Any, observed: bool) -> Array:
    """Carry out `GP.sample`."""
    likelihood, means = gp.likelihood, [gp.mean]
    if isinstance(likelihood, Categorical):
        if likelihood.classes is None:
            raise ValueError("sample needs to know the classes, as in Categorical(3)")
        means = list(for_classes(gp, likelihood).mean.values())
    if observed:
        require_values(gp.parameters())
    latents = (gp.with_options(likelihood=None, mean=mean) for mean in means)
    each = [latent.sample(t, size, rng) for latent in latents]
    if not observed:
        return likelihood.joined(each)
    scale = likelihood.scale(each[0].shape[-1], NO_DESIGN, (gp.noise or 0.0) ** 2)
    return likelihood.draw(scale, likelihood.joined(each), rng)
