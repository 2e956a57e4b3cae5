"""The dated series on which the one-call jobs and the commands are timed."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def hourly(n: int, irregular: bool = False, gaps: bool = False) -> pd.Series:
    """A daily cycle in red noise, perhaps up to 20 minutes off the hour, or a tenth missing."""
    rng = np.random.default_rng(0)
    seconds = 3600 * np.arange(n) + irregular * rng.integers(-1200, 1200, n)
    noise = lfilter([1.0], [1.0, -0.9], rng.standard_normal(n))
    values = 50 + 5 * np.sin(2 * np.pi * seconds / 86_400) + noise
    values[gaps & (rng.random(n) < 0.1)] = np.nan
    return pd.Series(values, pd.Timestamp("1900-01-01") + pd.to_timedelta(seconds, unit="s"))
