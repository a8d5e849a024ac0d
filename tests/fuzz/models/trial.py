"""Takes one file as far as it goes. Any exception but a MoteError escapes."""

import contextlib
import itertools
import math
from random import Random

import numpy as np

import motevm
from fuzz.models.mutations import MUTATORS, edited
from fuzz.models.originals import ORIGINALS
from motevm import MoteError
from motevm.compiler import Options, link
from motevm.formats import masm, mote
from motevm.isa.extents import bounds
from motevm.runtime.backend import default_sizes, sized

_MOST_ELEMENTS = 2**20  # a larger model is linked but not run, which would only be slow
_RUN_LIMIT = 2000


def damaged_files(suffix, first, copies=40):
    """Without end: so many copies of each original, with the original's number."""
    for n in itertools.count(first):
        random, original = Random(n), ORIGINALS[suffix](n)
        mutator = MUTATORS[suffix](original)
        for _ in range(copies):
            yield n, edited(random, original) if random.random() < 0.05 else mutator.damaged(random)


def outcome(path, random):
    """How far the file got: "refused", "loaded", "linked" or "ran"."""
    try:
        program = motevm.load(path)
    except MoteError as error:
        assert "Unable to allocate" not in str(error), "it asked for more memory than there is"
        return "refused"
    if form := random.choice([mote, masm, None, None, None]):
        _require_round_trip(form, program)
    reached, is_small = "loaded", _largest_tensor(program) <= _MOST_ELEMENTS
    with contextlib.suppress(MoteError):
        options = Options(random.choice(["speed", "ram"]))
        link(program, random.choice(["portable", "arm_dsp", "helium"]), options)
        reached = "linked"
    for target in ("emulator", "host") if is_small else ():
        with contextlib.suppress(MoteError):
            run(program, target, random, _RUN_LIMIT)
            reached = "ran"
    return reached


def _require_round_trip(form, program):
    try:
        saved = form.dumps(program)
    except MoteError:
        return
    assert form.loads(saved) == program


def run(program, target, random, limit):
    with motevm.VM(program, target, instruction_limit=limit) as vm:
        for entry in program.entries:
            sizes, fill = default_sizes(entry), random.choice([0, 1, 1, -1, 3, 100])
            inputs = [
                np.full(sized(x.shape, sizes), np.int8(fill)).astype(x.dtype) for x in entry.inputs
            ]
            vm.run(*inputs, entry=entry.name)


def _largest_tensor(program):
    tensors = [port.tensor for entry in program.entries for port in entry.inputs]
    tensors += [tensor for instruction in program.walk() for tensor in instruction.outputs]
    highs = ([bounds(extent)[1] for extent in tensor.shape] for tensor in tensors)
    return max((math.prod(high for high in row if high < math.inf) for row in highs), default=0)
