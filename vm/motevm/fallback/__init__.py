"""Runs operators that motevm lacks in the framework that they came from, on the host.

Each becomes an Extern named "framework:operator", whose options say all that the framework needs.
"""

from pathlib import Path

from motevm.errors import require
from motevm.fallback.litert import LiteRt
from motevm.fallback.onnxruntime import OnnxRuntime
from motevm.fallback.tensorflow import TensorFlow
from motevm.isa.custom import register
from motevm.program import Program
from motevm.program.externs import externs_of

LITERT, ONNX_RUNTIME, TENSORFLOW = FRAMEWORKS = LiteRt(), OnnxRuntime(), TensorFlow()
_PREFIXES = tuple(framework.name for framework in FRAMEWORKS)

for _framework in FRAMEWORKS:
    register(_framework)


def require_unreserved(name: str) -> None:
    require(not name.startswith(_PREFIXES), f"the name {name} is reserved for falling back")


def require_no_fallback(program: Program, source: Path) -> None:
    """A file must not be able to run a framework's operators unless its user asks for that."""
    names = sorted(
        {op.name for op in externs_of(program).values() if op.name.startswith(_PREFIXES)}
    )
    require(
        not names,
        f"{source} has operators that run in another framework ({', '.join(names)});"
        " allow that with --fallback (fallback=True in Python)",
    )
