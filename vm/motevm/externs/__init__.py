"""The custom operators that come with motevm. Their C is in csrc/externs."""

from motevm.isa.custom import Operator, register

BUILT_IN: tuple[Operator, ...] = ()

for _operator in BUILT_IN:
    register(_operator)
