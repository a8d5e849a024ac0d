"""Rewrites a program into the form that lowers best. Integer results keep every bit."""

from __future__ import annotations

from motevm.compiler.kernels import Family
from motevm.compiler.passes import folding, legalizing
from motevm.compiler.passes.channels import prune_channels
from motevm.compiler.passes.tables import Tabulator
from motevm.program import Emitter, Program
from motevm.program.rewrite import rewrite
from motevm.program.shapes import for_device


def prepare(program: Program, family: Family, optimize: bool) -> Program:
    program = for_device(program)
    if optimize:
        program = prune_channels(rewrite(program, [Tabulator(), *folding.RULES]))
    rules = legalizing.rules(family)
    is_legal = not any(rule(Emitter(), i.op) for i in program.walk() for rule in rules)
    return program if is_legal else rewrite(program, rules)
