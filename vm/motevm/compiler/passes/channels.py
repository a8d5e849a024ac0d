from motevm.program import Program


def prune_channels(program: Program) -> Program:
    return program
