"""The exact likelihood of a complete ARMA series, with its mean and scale integrated out.

Write y = mean + theta(B) x, where x is the autoregression. Given the mean and the q values of x
before the data, x follows from y by a recursion, and Levinson's predictors turn it into white
noise. All of that is linear in those q + 1 unknowns, so a small regression integrates them out.

The recursion forgets. The middle of a long series therefore matters only through its sums of
lagged products, and an evaluation costs as much as the model's memory, whatever the length. That
is why the chains do not use the core's Kalman filter, which gives the same value (a test ties the
two) in time that grows with the length. Series with gaps are completed by the core.

A model is a vector u: the inverse hyperbolic tangents of the p partial autocorrelations of phi,
and then of the q of theta. Every u is stationary and invertible.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.problem import Array
from ..jit import entry, loop, routine

_FORGOTTEN = 1e-12
_SHORTEST_END, _LONGEST_END = 32, 2**16


class Complete(NamedTuple):
    """A series, and what is lost by keeping only 32, 64, 128, ... values at each end."""

    y: Array
    products: Array  # (lengths, lags) the sums of lagged products that are lost
    totals: Array  # (lengths,) the sum of the values that are lost


class Evaluation(NamedTuple):
    log_likelihood: float  # up to a constant, under flat priors on the mean and the log variance
    squares: float  # of the innovations
    mean: float
    precision: float  # of the mean, for innovations of unit variance
    work: int  # about the number of multiplications


def prepare(y: Array) -> Complete:
    from scipy.fft import irfft, next_fast_len, rfft

    def products(x: Array, lags: int) -> Array:
        size = next_fast_len(len(x) + lags, real=True)
        return irfft(np.abs(rfft(x, size)) ** 2, size)[:lags]

    count = (min(len(y) // 6, _LONGEST_END) // _SHORTEST_END).bit_length()
    lost, totals = np.zeros((count, _SHORTEST_END << max(count - 1, 0))), np.zeros(count)
    whole = products(y, lost.shape[1])
    for level in range(count):
        end = _SHORTEST_END << level
        lost[level, :end] = whole[:end] - products(np.append(y[:end], y[-end:]), end)
        totals[level] = y[end:-end].sum()
    return Complete(y, lost, totals)


@loop
def normal(x: float, sd: float) -> float:
    return math.exp(-0.5 * (x / sd) ** 2) / (sd * math.sqrt(math.tau))


@entry
def predictors(u: Array) -> Array:
    """Levinson's recursion. Row j holds the j coefficients of the best predictor of that order.

    The last column is the sd of the innovations, relative to that of the predictor's errors.
    """
    p = len(u)
    table = np.zeros((p + 1, p + 1))
    table[p, p] = 1.0
    for j in range(p):
        table[j + 1, j] = k = math.tanh(u[j])
        for i in range(j):
            table[j + 1, i] = table[j, i] - k * table[j, j - 1 - i]
    for j in range(p - 1, -1, -1):
        table[j, p] = table[j + 1, p] / math.cosh(u[j])
    return table


def polynomial(u: Array) -> Array:
    """The coefficients, from the constant up, of the polynomial with coordinates `u`."""
    return np.append(1.0, -predictors(u)[-1, :-1])


@entry
def whiten(x: Array, table: Array, out: Array) -> None:
    """Turn an autoregression into its innovations."""
    p = len(table) - 1
    for t in range(min(p, len(x))):
        error = x[t]
        for i in range(t):
            error -= table[t, i] * x[t - 1 - i]
        out[t] = error * table[t, p]
    rest = out[p : len(x)]
    for i in range(p + 1):
        weight, lagged = table[p, i - 1], x[p - i :]
        for t in range(len(rest)):
            rest[t] = rest[t] - weight * lagged[t] if i else lagged[t]


def innovations(y: Array, u: Array) -> Array:
    """Those of the autoregression `u`."""
    errors = np.empty(len(y))
    whiten(y, predictors(u), errors)
    return errors


@loop
def _unmix(x: Array, ma: Array, stop_early: bool) -> int:
    """Divide by theta(B) = 1 - ma[0] B - ..., in place. The first q entries must be zero.

    Returns how many entries were done: all, or those up to where the result has died away.
    """
    q, last, quiet = len(ma), 0.0, 0
    for t in range(q, len(x)):
        total = x[np.uintp(t)]
        for i in range(q - 1, 0, -1):
            total += ma[np.uintp(i)] * x[np.uintp(t - 1 - i)]
        x[np.uintp(t)] = last = total + ma[0] * last if q else total
        if stop_early:
            quiet = quiet + 1 if abs(last) < _FORGOTTEN else 0
            if quiet > q:
                return t + 1
    return len(x)


@routine
def _response(ma: Array, longest: int) -> Array:
    """The impulse response of 1 / theta(B), until it has died away."""
    size, q = 512, len(ma)
    while True:
        h = np.zeros(q + min(size, longest))
        h[q] = 1.0
        done = _unmix(h, ma, True)
        if done < len(h) or size >= longest:
            return h[q:done]
        size *= 8


@routine
def _gram(y: Array, end: int, table: Array, ma: Array, h: Array) -> Array:
    """Products of the whitened columns: the q early values, the mean, and then the data.

    Only `end` values at each end of `y` are used, unless that is zero.
    """
    p, q, n = len(table) - 1, len(ma), 2 * end if end else len(y)
    x, errors = np.zeros(q + n), np.empty(q + n)
    for t in range(n):
        x[q + t] = y[t if t < end else len(y) - n + t]
    _unmix(x, ma, False)
    whiten(x, table, errors)
    reach = min(q + n, len(h) + p + q + 1)  # beyond it, the mean's column alone is not zero
    columns, shifted, level = np.empty((q + 2, reach)), np.zeros(q + reach + len(h)), 0.0
    for t in range(len(h)):
        shifted[q + t] = h[t]
    for j in range(q):
        whiten(shifted[q - j : q - j + reach], table, columns[j])
    for t in range(reach):
        shifted[t] = level = level + shifted[t]
        columns[q + 1, t] = errors[t]
    whiten(shifted[:reach], table, columns[q])
    gram, level, total, squares = columns @ columns.T, columns[q, reach - 1], 0.0, 0.0
    for error in errors[reach:]:
        total += error
        squares += error * error
    gram[q, q] += level * level * (q + n - reach)
    gram[q + 1, q] += level * total
    gram[q + 1, q + 1] += squares
    return gram


@routine
def _add_middle(
    gram: Array, series: Complete, level: int, table: Array, ma: Array, h: Array
) -> bool:
    """Add what the middle of the series contributes; say whether enough digits survived."""
    p, q, end = len(table) - 1, len(ma), _SHORTEST_END << level
    padded, weights = np.zeros(len(h) + 2 * p), np.empty(len(h) + 2 * p)
    for t in range(len(h)):
        padded[p + t] = h[t]
    whiten(padded, table, weights)  # from index p on, the coefficients of phi / theta
    lost, filtered = np.zeros(q + 2 * end), np.empty(q + 2 * end)
    for lag in range(end):
        lost[q + end + lag] = lost[q + end - lag] = series.products[level, lag]
    _unmix(lost, ma, False)
    whiten(lost, table, filtered)
    gain = size = 0.0
    for i in range(len(h) + p):
        gram[q + 1, q + 1] += weights[p + i] * filtered[q + end + i]
        gain += weights[p + i]
        size += weights[p + i] ** 2
    gram[q, q] += gain * gain * (len(series.y) - 2 * end)
    gram[q + 1, q] += gain * gain * series.totals[level]
    return gram[q + 1, q + 1] > 1e-13 * len(series.y) * size * series.products[level, 0]


@entry
def evaluate(series: Complete, u: Array, p: int) -> Evaluation:
    n, q = len(series.y), len(u) - p
    table, ma = predictors(u[:p]), predictors(u[p:])[q, :q]
    h, level = _response(ma, n + q), 0
    while _SHORTEST_END << level <= len(h) + p + q:
        level += 1
    end = _SHORTEST_END << level if level < len(series.totals) else 0
    gram = _gram(series.y, end, table, ma, h)
    if end and not _add_middle(gram, series, level, table, ma, h):
        gram, end = _gram(series.y, np.intp(0), table, ma, h), 0
    work = (4 * end if end else n) * (8 + p + 4 * q) + len(h) * (q + 1) * (8 + p + q)

    log_determinant = 0.0
    for j in range(p):
        log_determinant -= 2.0 * math.log(table[j, p])
    for j in range(q + 1):  # Gaussian elimination, on the lower triangle
        log_determinant += math.log(gram[j, j]) if gram[j, j] > 0 else math.inf
        for i in range(j + 1, q + 2):
            for k in range(j + 1, i + 1):
                gram[i, k] -= gram[i, j] * gram[k, j] / gram[j, j]
    squares = gram[q + 1, q + 1]
    value = -0.5 * (log_determinant + (n - 1) * math.log(squares)) if squares > 0 else -math.inf
    return Evaluation(value, squares, gram[q + 1, q] / gram[q, q], gram[q, q], work)


@entry
def information(u: Array, p: int, memory: int) -> Array:
    """Fisher's information about u in one value: the covariance of the innovation's slopes."""
    slopes = np.zeros((len(u), memory + len(u)))
    reach = 0
    for first, stop, sign in ((0, p, 1.0), (p, len(u), -1.0)):
        own, order = u[first:stop].copy(), stop - first
        coefficients = predictors(own)[order, :order]
        h = _response(coefficients, memory)
        reach = max(reach, len(h) + order)
        for j in range(order):
            own[j] += 1e-6
            moved = predictors(own)[order, :order]
            own[j] = u[first + j]
            for i in range(order):
                weight, row = 1e6 * sign * (moved[i] - coefficients[i]), slopes[first + j, i:]
                for t in range(len(h)):
                    row[t] += weight * h[t]
    used = slopes[:, :reach].copy()
    return used @ used.T
