"""One rewriting pass whose rules can ask whether a result has other readers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from motevm.formats.onnx.emitter import GraphEmitter
from motevm.isa import Array, Op, Region, Tensor
from motevm.program import Emitter, Entry
from motevm.program.rewrite import Rewriter, without_dead_code


class Sweep:
    def __init__(
        self,
        entry: Entry,
        rules: Sequence[Callable[[Sweep, Op], Tensor | None]],
        steps: dict[Tensor, Array],
    ) -> None:
        self.e = GraphEmitter(steps)
        self._entry, self._rules = entry, rules
        self._shared = _shared_tensors(entry.body)
        self._rewriter = Rewriter(self.e, [self._apply])

    def run(self) -> Entry:
        return without_dead_code(self._rewriter.entry(self._entry))

    def _apply(self, _: Emitter, op: Op) -> Tensor | None:
        return next(filter(None, (rule(self, op) for rule in self._rules)), None)

    def sole_producer(self, tensor: Tensor) -> Op | None:
        """The operation behind a tensor that nothing else reads, so that it may be changed."""
        shared = tensor in map(self._rewriter.tensors.get, self._shared)
        return None if shared else self.e.producer(tensor)


def _shared_tensors(region: Region) -> set[Tensor]:
    """Those read twice, or from within a nested region, which may run many times."""
    reads = Counter(region.results)
    shared: set[Tensor] = set()
    for instruction in region.instructions:
        reads.update(instruction.reads)
        for inner in instruction.op.regions:
            local = {tensor for nested in inner.walk() for tensor in nested.outputs}
            captured = {tensor for nested in inner.walk() for tensor in nested.reads}
            shared |= _shared_tensors(inner) | (captured.union(inner.results) - local)
    return shared | {tensor for tensor, count in reads.items() if count > 1}
