"""Writes programs by hand, in the manner of NumPy."""

from motevm.program.builder.builder import Builder
from motevm.program.builder.values import Value, Variable

__all__ = ["Builder", "Value", "Variable"]
