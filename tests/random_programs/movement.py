"""Steps that move elements."""

from motevm import isa
from motevm.isa import FLOAT32, INT32, INT64, Combine, Descriptor
from motevm.isa.dtypes import NUMBERS
from motevm.isa.extents import largest, product
from random_programs.draft import ANY, least, most_elements


def descriptor(g, axis, size):
    sure, reach = least(size), largest(size) + 2
    moves = g.chance(0.35)
    if sure and g.chance(0.3):
        return Descriptor(axis, (g.scalar if moves else g.integer)(-sure, sure - 1))
    if sure and moves and g.chance(0.5):
        length = g.integer(1, sure)
        start = g.scalar(0, sure - length)
        return Descriptor(axis, None, start, start + length, g.pick([None, None, 2]))
    step = g.pick([None, None, 1, 2, 3, -1, -1, -2])
    # Mostly near the ends, so that something is left.
    near, far = g.integer(0, reach // 3), g.pick([-g.integer(1, reach // 3 + 1), reach, 2**63 - 1])
    ends = [near, far] if step is None or step > 0 else [far, near]
    ends = [g.integer(-reach, reach) if g.chance(0.08) else g.maybe(end, 0.6) for end in ends]
    if moves and g.dynamic:
        ends[g.integer(0, 1)] = g.scalar(-reach, reach)
        step = g.pick([step, step, step, g.scalar(*g.pick([(1, 3), (-3, -1)]))])
    return Descriptor(axis, None, *ends, step)


def descriptors(g, x):
    axes = g.rng.permutation(x.rank)[: g.integer(min(x.rank, 1), min(x.rank, 3))]
    return tuple(descriptor(g, axis, x.shape[axis]) for axis in axes.tolist())


def sub_tensor(g):
    x = g.value()
    g.keep(g.emit(isa.SubTensor(x, descriptors(g, x))))


def assigned(g, x, exact=False):
    """x with a part replaced, at times by another part of itself."""
    where = descriptors(g, x)
    shape = isa.SubTensor(x, where).result().shape
    if g.chance(0.25):
        value = g.emit(isa.SubTensor(x, where))
        backward = tuple(Descriptor(axis, step=-1) for axis in range(value.rank) if g.chance(0.7))
        value = g.emit(isa.SubTensor(value, backward))
        value = value if value.shape == shape else g.partner(x.dtype, shape, exact)
    else:
        value = g.partner(x.dtype, shape, exact)
    return g.emit(isa.SetSubTensor(x, value, where))


def set_sub_tensor(g):
    g.keep(assigned(g, g.value()))


def shift(g):
    """x[1:] = x[:-1] or the reverse, in which the value overlaps its destination."""
    x = g.value(where=lambda x: any(isinstance(size, int) and size > 1 for size in x.shape))
    axis = g.pick(a for a, size in enumerate(x.shape) if isinstance(size, int) and size > 1)
    ends = [Descriptor(axis, start=1), Descriptor(axis, stop=-1)]
    source, target = ends[:: g.pick([1, -1])]
    g.keep(g.emit(isa.SetSubTensor(x, g.emit(isa.SubTensor(x, (source,))), (target,))))


def dimshuffle(g):
    x = g.value()
    g.keep(g.emit(isa.Dimshuffle(x, tuple(g.rng.permutation(x.rank).tolist()))))


def reshape(g):
    x = g.value()
    groups = [[] for _ in range(g.integer(1, 5))]
    for size in x.shape:
        divisor = g.pick([2, 3])
        splits = isinstance(size, int) and size % divisor == 0
        for factor in [divisor, size // divisor] if splits else [size]:
            g.pick(groups).append(factor)
    g.keep(g.reshape(x, map(product, groups)))


def broadcast(g):
    x = g.value(where=lambda x: most_elements(x.shape) <= 150)
    shape = [g.integer(1, 3) if size == 1 else size for size in x.shape]
    if x.rank < 6 and g.chance(0.6):
        shape.insert(0, g.pick([1, 2, 3, *g.axes]))
    g.keep(g.emit(isa.BroadCast(x, tuple(shape))))


def concat(g):
    x = g.value(where=lambda x: x.rank)
    axis, parts = g.integer(0, x.rank - 1), [x]
    for _ in range(g.integer(0, 3)):
        shape = list(x.shape)
        shape[axis] = g.pick([shape[axis], g.integer(0, 3)])
        parts.insert(g.integer(0, len(parts)), g.exactly(x.dtype, shape))
    g.keep(g.emit(isa.Concat(tuple(parts), axis)))


def pad(g):
    x = g.value(where=lambda x: 1 <= x.rank <= 4)
    g.keep(g.pad(x, [(g.pick([0, 0, 1, 2]), g.pick([0, 0, 1])) for _ in x.shape]))


def shape_of(g):
    g.keep(g.emit(isa.ShapeOf(g.value())))


def _indexed(g, dtypes, exact=False):
    x = g.value(dtypes, exact=exact, where=lambda x: 1 <= x.rank <= 5 and all(map(least, x.shape)))
    axis = g.integer(0, x.rank - 1)
    shape = g.pick([(), (g.extent(g.integer(1, 5)),), (g.integer(1, 3), g.integer(1, 3))])
    indices = []
    for size in map(least, x.shape[axis : axis + g.integer(1, 3)]):
        own = tuple(g.pick([n, n, 1]) for n in shape) if indices else shape
        if g.chance(0.4) and isa.extents.is_static(own):
            indices.append(g.constant(g.rng.integers(-size, size, own), g.pick([INT32, INT64])))
        else:
            indices.append(g.indices(-size, size - 1, own))
    return isa.IndexingMultiAxis(x, tuple(indices), axis)


def gather(g):
    g.keep(g.emit(_indexed(g, ANY)))


def scatter(g):
    combine = g.pick([Combine.SET, *Combine])
    sums = combine in (Combine.ADD, Combine.MUL)
    read = _indexed(g, ANY if combine is Combine.SET else NUMBERS, exact=sums)
    value = g.partner(read.x.dtype, read.result().shape, exact=sums)
    op = isa.SetIndexingMultiAxis(read.x, value, read.indices, read.axis, combine)
    g.keep(g.emit(op), grown=sums and read.x.dtype == FLOAT32)


STEPS = (
    *[sub_tensor, set_sub_tensor] * 3,
    *[shift, dimshuffle, dimshuffle, reshape, reshape, broadcast, concat, concat, pad],
    *[shape_of, gather, scatter],
)
