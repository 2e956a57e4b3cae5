"""What a Markov model reports: its modes and its summary."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.problem import Array

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 12


class Summary(str):
    """Text that shows as itself at a prompt."""

    __repr__ = str.__str__


def modes(poles: Any) -> pd.DataFrame:
    import pandas as pd

    poles = poles[(poles.imag >= 0) & (poles != 0)]
    modulus, angle = np.minimum(np.abs(poles), 1.0), np.abs(np.angle(poles))
    decay = np.abs(np.log(modulus))
    with np.errstate(divide="ignore"):
        columns = {
            "modulus": modulus,
            "frequency": angle / math.tau,
            "period": math.tau / angle,
            "damping": np.where(angle > 0, np.cos(np.arctan2(angle, decay)), 1.0),
            "decay_time": 1 / decay,
        }
    return pd.DataFrame(columns).rename_axis("mode")


def _listed(numbers: Array) -> str:
    shown = " ".join(f"{number:.4g}" for number in numbers[:_MOST_SHOWN])
    return shown + " ..." * (len(numbers) > _MOST_SHOWN) or "none"


def summarise(model: Any) -> Summary:
    """Lay out the facts of a `MarkovModel`."""
    facts = {"Order": f"{model.order} ({len(model.F)} states without observation noise)"}
    if (record := model.record) is not None:
        missing = np.count_nonzero(np.isnan(record.values))
        facts["Data"] = f"{len(record.values):,} steps, {missing:,} values missing"
        if record.names != (None,):
            facts["Outputs"] = ", ".join(map(str, record.names))
        facts["Log-likelihood"] = f"{model.log_likelihood():.2f}"
    facts |= {
        "Mean": _listed(model.mean),
        "Standard deviation": _listed(model.sd),
        "One-step error sd": _listed(np.sqrt(np.diag(model.innovations().covariance))),
        "Canonical correlations": _listed(model.canonical_correlations),
        "Mutual information": f"{model.mutual_information:.4g} nats",
    }
    steps = []
    if (selection := model.selection) is not None:
        facts["Method"] = f"{selection.method}, on {selection.lags} lags"
        facts["Best autoregression"] = f"order {selection.ar_order}, AIC {selection.aic.min():.2f}"
        if selection.state:
            facts["State chosen"] = ", ".join(model.label(*entry) for entry in selection.state)
        else:
            facts["Sample correlations"] = _listed(selection.correlations)
        steps = [
            f"{model.label(step.output, step.lead):<24}correlation {step.correlation:.6f}, "
            f"criterion {step.criterion:.2f}: {'added' if step.accepted else 'not added'}"
            for step in selection.candidates
        ]
    table = model.modes()
    sections = [
        "\n".join(f"{key:<24}{value}" for key, value in facts.items()),
        "\n".join(steps),
        table.to_string(float_format="{:.4g}".format) if len(table) else "",
    ]
    return Summary("\n\n".join(filter(None, sections)))
