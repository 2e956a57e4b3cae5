"""Settings for the whole suite: repeatable property tests, and plots without a display."""

import os

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline, because the first call of a compiled function compiles it.
settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("repeatable")
