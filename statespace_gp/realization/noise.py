"""Splits a sequence into a signal and as much white noise as its spectrum leaves room for."""

import numpy as np

from ..core.problem import Array
from .factors import radius
from .minimal import from_lags
from .realization import Realization

_FREQUENCIES = 512
_SHARES = (0.999, 0.9, 0.5)  # of the room that a grid of frequencies shows; it can miss a dip


def without_white_noise(model: Realization) -> tuple[Realization, Array]:
    """The signal in a model of unit variances, and the variance of each output's own noise.

    Alone, output i could hold noise up to the least of 1 / (S^-1)_ii over frequencies, where S is
    the spectrum. Those amounts shrink by one factor until S can hold them all at once.
    """
    form, none = model.innovations(), np.zeros(len(model.H))
    closed = form.A - form.K @ form.C
    if np.linalg.eigvalsh(form.covariance)[0] < 1e-12 or radius(closed) > 1 + 1e-6:
        return model, none
    # The filter that whitens y peaks at the angles of its poles.
    angles = np.append(np.linspace(0, np.pi, _FREQUENCIES), np.angle(np.linalg.eigvals(closed)))
    inverse = np.linalg.inv(np.linalg.cholesky(form.covariance))
    turns = (1 + 2e-6) * np.exp(1j * angles)
    gains = [np.linalg.solve(z * np.eye(model.order) - closed, form.K) for z in turns]
    white = inverse - inverse @ form.C @ np.array(gains)
    room = 1 / (np.abs(white) ** 2).sum(axis=1).max(axis=0)
    room /= np.linalg.norm(white * np.sqrt(room), 2, axis=(1, 2)).max() ** 2
    ahead = form.A @ form.C.T + form.K @ form.covariance
    for share in _SHARES:
        R0 = model.H @ model.G - np.diag(share * room)
        if (signal := from_lags(form.A, form.C, ahead, R0, np.ones(model.order))) is not None:
            return signal, share * room
    return model, none
