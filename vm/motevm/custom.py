"""Custom operators and delegates. docs/custom.md shows how to write them."""

from motevm.compiler.delegation import Compiled, Delegate, Subset
from motevm.isa import Instruction
from motevm.isa.custom import Node, Operator, Plan, Spec, register

__all__ = [
    "Compiled",
    "Delegate",
    "Instruction",
    "Node",
    "Operator",
    "Plan",
    "Spec",
    "Subset",
    "register",
]
