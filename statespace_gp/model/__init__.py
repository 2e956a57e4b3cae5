"""Parameters, and the linear Gaussian state-space model that every kernel lowers to."""
