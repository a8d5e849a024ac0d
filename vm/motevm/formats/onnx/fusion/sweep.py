"""One rewriting pass whose rules can ask whether a result has other readers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from motevm.formats.onnx.emitter import GraphEmitter
from motevm.isa import Array, Op, Tensor
from motevm.limits import Budget
from motevm.program import Emitter, Entry
from motevm.program.evaluation import constant_bytes
from motevm.program.rewrite import Rewriter, without_dead_code


class Sweep:
    def __init__(
        self,
        entry: Entry,
        rules: Sequence[Callable[[Sweep, Op], Tensor | None]],
        steps: dict[Tensor, Array],
    ) -> None:
        self.e = GraphEmitter(Budget.for_rewriting(constant_bytes(entry.body)), steps)
        self._entry, self._rules = entry, rules
        self._rewriter = Rewriter(self.e, [self._apply])

    def run(self) -> Entry:
        return without_dead_code(self._rewriter.entry(self._entry))

    def _apply(self, _: Emitter, op: Op) -> Tensor | None:
        return next(filter(None, (rule(self, op) for rule in self._rules)), None)

    def sole_producer(self, tensor: Tensor) -> Op | None:
        """The operation behind a tensor that nothing else reads, so that it may be changed."""
        return None if tensor in self.e.shared else self.e.producer(tensor)
