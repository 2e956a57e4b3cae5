"""Markov representations of stationary covariances: the linear algebra."""
