"""Steps that branch, loop and remember. What they carry along stays exact."""

from dataclasses import replace

from flatbuffers import flexbuffers

from motevm import isa
from motevm.isa import BOOL, FLOAT32, INT16, INT32, Region
from motevm.isa.extents import is_static
from motevm.program import externs
from random_programs.draft import COMMON, least
from random_programs.movement import assigned

CARRIED = (*COMMON, BOOL)
DEEPEST = 2


def changed(g, x):
    """An exact value of the type of x, which depends on the steps just taken where it can."""
    for y in reversed(g.results[-3:]):
        if y.dtype in CARRIED and y not in g.inexact and y.count != 0 and is_static(y.shape):
            y = g.emit(isa.Reduce(isa.Reduction.MAX, y, tuple(range(y.rank))))
            x = _mixed(g, x, y if y.dtype == x.dtype else g.emit(isa.TypeCvt(y, x.dtype)))
            break
    way = g.integer(0, 4)
    if way <= 1:
        return assigned(g, x, exact=True)
    if way == 2:
        return g.exactly(x.dtype, x.shape, exact=True)
    return _mixed(g, x, g.partner(x.dtype, x.shape, exact=True)) if way == 3 else x


def _mixed(g, a, b):
    y = g.binary("xor" if a.dtype == BOOL else "add", a, b)
    return g.bounded(y) if y.dtype == FLOAT32 else y


def flag(g):
    if g.chance(0.5):
        return g.input(BOOL, g.pick([(), (1,)]))
    x = g.value(COMMON, exact=True, where=lambda x: all(map(least, x.shape)))
    corner = g.emit(isa.SubTensor(x, tuple(isa.Descriptor(axis, -1) for axis in range(x.rank))))
    return g.binary("greater", corner, 128 if x.dtype == isa.UINT8 else 0)


def branch(g):
    if g.depth == DEEPEST:
        return
    condition, regions = flag(g), []
    carried = [g.value(CARRIED, exact=True) for _ in range(g.integer(1, 3))]
    for _ in range(2):
        with g.nested() as instructions:
            g.grow(g.integer(0, 2))
            results = tuple(changed(g, x) for x in carried)
        regions.append(Region((), tuple(instructions), results))
    for y in g.emit_all(isa.If(condition, *regions)):
        g.keep(y)


def loop(g):
    if g.depth == DEEPEST:
        return
    rounds = g.constant(g.integer(0, 4), INT32) if g.chance(0.5) else g.indices(0, 4)
    carried = [g.value(CARRIED, exact=True) for _ in range(g.integer(1, 3))]
    initial = (g.constant(0, INT32), *carried, *carried[: g.integer(0, 1)])

    def parameters():
        tensors = tuple(g.e.parameter(x.type) for x in initial)
        g.sample.values.update({p: g.sample[x] for p, x in zip(tensors, initial, strict=True)})
        return tensors

    with g.nested() as instructions:
        tested = parameters()
        more = g.binary("less", tested[0], rounds)
    condition = Region(tested, tuple(instructions), (more,))
    with g.nested() as instructions:
        counter, *variables = parameters()
        g.pool += variables
        g.grow(g.integer(0, 2))
        results = [_stepped(g, x, counter) for x in variables]
        if results[0].type == results[-1].type and g.chance(0.6):  # values that trade places
            results[0], results[-1] = g.pick([results[-1], variables[-1]]), results[0]
        following = g.binary("add", counter, 1)
    body = Region((counter, *variables), tuple(instructions), (following, *results))
    for y in g.emit_all(isa.While(initial, condition, body)):
        g.keep(y)


def _stepped(g, x, counter):
    """Often x with the row that the counter names replaced, as a recurrent layer does."""
    if not (x.rank and least(x.shape[0]) and g.chance(0.4)):
        return changed(g, x)
    row = isa.Descriptor(0, isa.Scalar(counter) % least(x.shape[0]))
    return g.emit(isa.SetSubTensor(x, g.partner(x.dtype, x.shape[1:], exact=True), (row,)))


def state(g):
    if not g.states or g.chance(0.3):
        shape = tuple(g.integer(1, 5) for _ in range(g.integer(0, 3)))
        initial = g.shared_constant(g.pick(CARRIED), shape)
        if g.chance(0.4):
            initial = g.constant(initial.array * 0, initial.dtype)
        g.states.append(isa.State(f"state{len(g.states)}", initial))
    kept = g.pick(g.states)
    old = g.emit(isa.ReadState(kept))
    if g.chance(0.85):
        g.emit_all(isa.WriteState(kept, changed(g, old)))
    for y in g.pick([[old], [g.emit(isa.ReadState(kept))], [old, g.emit(isa.ReadState(kept))]]):
        g.keep(y)


def extern(g):
    """Built-in operators, which every target has, and which keep samples from run to run."""
    shape = (g.integer(1, 3), g.pick([2, 4, 6]))
    x = g.exactly(INT16, shape)
    name, options = g.pick(
        [
            ("SignalDelay", {"delay_length": g.integer(1, 7)}),
            ("SignalFramer", {"frame_size": g.integer(2, 5), "frame_step": 2, "prefill": True}),
        ]
    )
    op = externs.extern(name, [x], bytes(flexbuffers.Dumps(options)), ())
    if g.chance(0.5):
        count = 1 + len(op.results)
        op = replace(op, scales=(0.5,) * count, zero_points=(g.integer(-9, 9),) * count)
    for y in g.emit_all(op):
        g.keep(y)


STEPS = (branch, branch, loop, loop, state, state, state, extern)
