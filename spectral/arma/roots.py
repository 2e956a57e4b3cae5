"""Proposals that move an ARMA model's poles and zeros.

A spectral line is a pole with a zero just behind it, and a power law a row of such pairs. In
partial autocorrelations their posteriors are thin, curved ridges, but each root alone is easy.

A table of roots has a row for each real root or conjugate pair. Its depth is the inverse hyperbolic
tangent of its radius, and is signed if it is real, which an angle of zero marks.
"""

import cmath
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.problem import Array
from ..atlas import Atlas, Point, cover, jump, log_density
from ..jit import entry, loop, routine
from .likelihood import normal, predictors

ZERO, DEPTH, ANGLE = range(3)  # columns; the first is 0 for a pole and 1 for a zero
_CLOSE = 0.5  # radians


@loop
def _aberth(c: Array, z: Any) -> bool:
    """Fill `z` with the roots of z^p - c[0] z^(p-1) - ..., and say whether they converged."""
    for i in range(len(z)):
        z[i] = cmath.rect(0.9, 0.4 + math.tau * i / len(z))
    for _ in range(60):
        largest = 0.0
        for i in range(len(z)):
            value, slope, repulsion = 1.0 + 0j, 0j, 0j
            for j in range(len(z)):
                value, slope = value * z[i] - c[j], slope * z[i] + value
                gap = z[i] - z[j]
                repulsion += gap.conjugate() * (1 / (gap.real**2 + gap.imag**2 + 1e-300))
            step = value / (slope - value * repulsion + 1e-300)
            z[i], largest = z[i] - step, max(largest, step.real**2 + step.imag**2)
        if largest < 1e-15:
            return True
    return False


@entry
def find_roots(u: Array, p: int) -> tuple[Array, bool]:
    """The table, and whether rounding allowed it to be found."""
    table, rows, count = np.empty((len(u), 3)), 0, 0
    for zero, own in enumerate((u[:p], u[p:])):
        z = np.empty(len(own), np.complex128)
        if not _aberth(predictors(own)[len(own)], z):
            return table, False
        for root in z:
            real = abs(root.imag) < 1e-8
            if (real or root.imag > 0) and abs(root) < 1:
                table[rows, ZERO], table[rows, ANGLE] = zero, 0.0 if real else cmath.phase(root)
                table[rows, DEPTH] = math.atanh(root.real if real else abs(root))
                rows, count = rows + 1, count + (1 if real else 2)
    return table[:rows], count == len(u)


@routine
def from_roots(table: Array) -> tuple[Array, int, float]:
    """The vector u, its p, and the log of the Jacobian du / d(table); NaN for a bad table."""
    most = 2 * len(table)
    u, z, done, p, volume = np.empty(most), np.empty(most, np.complex128), 0, 0, 0.0
    for zero in range(2):
        c, order, p = np.zeros(most + 3), 0, done  # the polynomial is c[2] + c[3] B + ...
        c[2] = 1.0
        for row in table:
            if row[ZERO] != zero:
                continue
            radius, pair = math.tanh(row[DEPTH]), row[ANGLE] != 0
            if pair and not (radius > 0 and 0 < row[ANGLE] < math.pi):
                return u, p, math.nan
            root, factor = cmath.rect(radius, row[ANGLE]), 1 / math.cosh(row[DEPTH]) ** 2
            for twin in range(1 + pair):  # Vandermonde's determinant
                z[order] = root.conjugate() if twin else root
                for j in range(order):
                    factor *= abs(z[order] - z[j])
                order += 1
            volume += math.log(factor * (2 * radius if pair else 1.0))
            for j in range(order + 2, 2, -1):
                c[j] += pair * radius**2 * c[j - 2] - (1 + pair) * root.real * c[j - 1]
        for j in range(order, 0, -1):  # Levinson's recursion, backwards
            k = -c[2 + j]
            u[done + j - 1] = math.atanh(k)
            volume -= (j // 2 + 1) * math.log1p(-k) + (j + 1) // 2 * math.log1p(k)
            for i in range(1, j // 2 + 1):
                a, b, shrink = c[2 + i], c[2 + j - i], (1 - k) * (1 + k)
                c[2 + i], c[2 + j - i] = (a + k * b) / shrink, (b + k * a) / shrink
        done += order
    return u[:done], p, volume


@loop
def _width(depth: float) -> float:
    """The angle over which a root shapes the spectrum."""
    return 2 / math.cosh(2 * depth)


@loop
def _doubt(depth: float, n: int) -> float:
    """A depth is known the better, the more times the root's memory fits into the series."""
    return 1 / math.sqrt(4 + 0.5 * n * _width(depth))


@loop
def _scales(n: int) -> tuple[float, float, float]:
    """How far in depth a newborn zero may lie from its pole."""
    return 1.5 / math.sqrt(n), 0.3, 1.5


@loop
def _deepest(n: int) -> float:
    return 0.5 * math.log(100 * n)


@loop
def _draw_birth(pole: Array, zero: Array, n: int, lines: Array, rng: np.random.Generator) -> None:
    """Both are real or both complex. Half of the complex poles are at one of the `lines`."""
    scale, depth = _scales(n)[int(3 * rng.random())], _deepest(n) * rng.random() ** 2
    real = rng.random() < 0.5
    pole[ZERO], pole[DEPTH], pole[ANGLE] = 0.0, -depth if real and rng.random() < 0.5 else depth, 0
    zero[ZERO], zero[DEPTH], zero[ANGLE] = 1.0, pole[DEPTH] + scale * rng.standard_normal(), 0
    if not real:
        line = lines[int(len(lines) * rng.random())] + 2 / n * rng.standard_normal()
        pole[ANGLE] = line if rng.random() < 0.5 else math.pi * rng.random()
        zero[ANGLE] = pole[ANGLE] + min(scale, 0.2) * _width(zero[DEPTH]) * rng.standard_normal()


@loop
def _log_birth(pole: Array, zero: Array, n: int, lines: Array) -> float:
    real, place, behind = pole[ANGLE] == 0, 0.5 / math.pi, 0.0
    if real != (zero[ANGLE] == 0) or abs(pole[DEPTH]) > _deepest(n):
        return -math.inf
    for line in lines:
        place += 0.5 * normal(pole[ANGLE] - line, 2 / n) / len(lines)
    for scale in _scales(n):
        aside = normal(zero[ANGLE] - pole[ANGLE], min(scale, 0.2) * _width(zero[DEPTH]))
        behind += normal(zero[DEPTH] - pole[DEPTH], scale) * (1.0 if real else aside) / 3
    depth = 0.5 / math.sqrt(abs(pole[DEPTH]) * _deepest(n))
    return math.log(0.5 * depth * (0.5 if real else place) * behind)


@routine
def _log_either(pole: Array, zero: Array, n: int, lines: Array, pairs: Atlas) -> float:
    """The density of a birth that is as likely to come from the map of `pairs`, if there is one."""
    fresh = _log_birth(pole, zero, n, lines)
    if not len(pairs.sizes):
        return fresh
    pair = np.array([pole[DEPTH], pole[ANGLE], zero[DEPTH], zero[ANGLE]])
    known = log_density(pairs, pair, np.intp(0)) if pole[ANGLE] and zero[ANGLE] else -math.inf
    return np.logaddexp(fresh, known) - math.log(2)


def map_pairs(models: Iterable[Point], n: int) -> Atlas:
    """Map the complex poles that have a zero close by: the peaks and notches that come and go."""

    def doubts(pair: Array, _: int) -> Array:
        widths = 2 / np.cosh(2 * pair[::2])
        return np.column_stack([1 / (4 + 0.5 * n * widths), widths / n]).ravel()

    found = []
    for table, whole in (find_roots(*model) for model in models):
        rows = table.tolist() if whole else []
        poles, zeros = ([row[1:] for row in rows if row[ZERO] == k and row[ANGLE]] for k in (0, 1))
        for pole in poles if zeros else ():
            zero = min(zeros, key=lambda zero: abs(zero[1] - pole[1]))
            if abs(zero[1] - pole[1]) < _CLOSE:
                found.append((np.array(pole + zero), 0))
    return cover(found, doubts)


@routine
def move_roots(
    table: Array, n: int, lines: Array, pairs: Atlas, rng: np.random.Generator
) -> tuple[Array, float]:
    """Shift a root, or add or remove a pole with a zero. Give the log proposal ratio too."""
    move, size, poles = rng.random(), len(table), 0
    new = np.empty((size + 2, 3))
    for i in range(size):
        poles += table[i, ZERO] == 0
        for column in range(3):
            new[i, column] = table[i, column]
    if move < 0.2:
        _draw_birth(new[size], new[size + 1], n, lines, rng)
        if len(pairs.sizes) and rng.random() < 0.5:
            known = jump(pairs, rng)[0]
            for i in range(4):
                new[size + i // 2, DEPTH + i % 2] = known[i]
        choices = (poles + 1) * (size - poles + 1)
        return new, -_log_either(new[size], new[size + 1], n, lines, pairs) - math.log(choices)
    if not size:
        return table, -math.inf
    if move < 0.4:
        if poles in (0, size):
            return table, -math.inf
        pole = zero = int(size * rng.random())
        while table[pole, ZERO]:
            pole = int(size * rng.random())
        while not table[zero, ZERO]:
            zero = int(size * rng.random())
        for column in range(3):
            new[max(pole, zero), column] = new[size - 1, column]
            new[min(pole, zero), column] = new[size - 2, column]
        ratio = _log_either(table[pole], table[zero], n, lines, pairs)
        return new[: size - 2], ratio + math.log(poles * (size - poles))
    row = new[int(size * rng.random())]
    if row[ANGLE] and rng.random() < 0.5:
        row[ANGLE] += (
            4 * 0.1 ** rng.random() * math.sqrt(_width(row[DEPTH]) / n) * rng.standard_normal()
        )
        return new[:size], 0.0
    before, scale = _doubt(row[DEPTH], n), 3 * 0.2 ** rng.random()
    step = scale * before * rng.standard_normal()
    row[DEPTH] += step
    back = normal(step, scale * _doubt(row[DEPTH], n))
    return new[:size], math.log(back / normal(step, scale * before))
