"""Tenon from Python. Import it before NumPy, and NumPy and SciPy run on Tenon's BLAS and LAPACK."""

# The library must be loaded before the other modules import NumPy.
from ._library import TooLateWarning, get_num_threads, info, set_num_threads

# isort: split
from ._matrix_functions import cosm, expm, polyval, sinm
from ._sparse import Report, SolveError, Solver, solve

__all__ = [
    "Report",
    "SolveError",
    "Solver",
    "TooLateWarning",
    "cosm",
    "expm",
    "get_num_threads",
    "info",
    "polyval",
    "set_num_threads",
    "sinm",
    "solve",
]
