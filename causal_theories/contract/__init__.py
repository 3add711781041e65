"""The contract that every theory passes, and that users can run on theirs."""

from .report import BrokenContract, check_theory

__all__ = ["BrokenContract", "check_theory"]
