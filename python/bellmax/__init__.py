"""A fast solver for Markov decision processes, with true error bounds.

model = bellmax.Model.from_gymnasium(env)
solution = bellmax.solve(model, discount=0.99)
"""

from _bellmax import Error, InputError, ResourceError
from _bellmax import version as __version__

from ._commands import belief, bench, convert, evaluate, info, information, simulate, solve, verify
from ._decisions import Decision, PomdpSolution
from ._model import Model, generate, load
from ._options import Options, Progress
from ._results import Estimate, NotConvergedError, Picture, Report, Solution

for _error in Error, InputError, NotConvergedError, ResourceError:
    _error.__module__ = __name__

__all__ = [
    "Decision",
    "Error",
    "Estimate",
    "InputError",
    "Model",
    "NotConvergedError",
    "Options",
    "Picture",
    "PomdpSolution",
    "Progress",
    "Report",
    "ResourceError",
    "Solution",
    "__version__",
    "belief",
    "bench",
    "convert",
    "evaluate",
    "generate",
    "info",
    "information",
    "load",
    "simulate",
    "solve",
    "verify",
]
