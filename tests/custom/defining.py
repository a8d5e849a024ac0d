"""Registers a custom operator in one line."""

from motevm.custom import Operator, Plan, register


def in_python(name, compute, plan=lambda node: Plan(node.inputs[:1])):
    operator = Operator()
    operator.name, operator.plan = name, plan
    operator.compute = lambda node, inputs, state: compute(node, *inputs)
    register(operator)
    return operator
