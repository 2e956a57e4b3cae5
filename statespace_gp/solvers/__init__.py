"""Two ways to do a Gaussian process's linear algebra, behind one interface."""

from .base import Points, Process, Signal, Solver
from .dense import Dense
from .kalman import Kalman

SOLVERS: dict[str, type[Solver]] = {"kalman": Kalman, "dense": Dense}

__all__ = ["SOLVERS", "Dense", "Kalman", "Points", "Process", "Signal", "Solver"]
