"""The contract that every step keeps, as checks that need no test framework.

`check_step(MyStep)` runs them all on the examples in the step's docstring, and raises `BrokenContract`.
`check_engine(MyStep, run)` compares another engine with the local one on the same examples.
"""

from tabwright.testing.comparing import BrokenContract, assert_same
from tabwright.testing.examples import Example, examples_of
from tabwright.testing.roughening import roughened
from tabwright.testing.suite import CHECKS, Engine, all_steps, check_engine, check_step

__all__ = [
    "CHECKS",
    "BrokenContract",
    "Engine",
    "Example",
    "all_steps",
    "assert_same",
    "check_engine",
    "check_step",
    "examples_of",
    "roughened",
]
