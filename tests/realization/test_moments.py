import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from statespace_gp.realization.moments import gather


@given(st.integers(8, 60), st.integers(1, 3), st.integers(1, 8))
def test_moments_from_chunks_equal_those_of_the_windows(n, d, width):
    y = np.random.default_rng(n).standard_normal((n, d))
    moments = gather((y[first : first + 16] for first in range(0, n, 16)), 8, d)

    def products(rows):
        windows = np.array([rows[k : k + width].ravel() for k in range(len(rows) - width + 1)])
        return windows.T @ windows

    assert_allclose(moments.inside(width), products(y) / (n - width + 1), atol=1e-12)
    padded = np.pad(y, [(width, width), (0, 0)])
    assert_allclose(moments.padded(width), products(padded) / n, atol=1e-12)
