"""The operators that the importer knows, and the element types of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from motevm.errors import MoteError
from motevm.formats.tflite.model import ELEMENT_TYPES, HANDLE_TYPES, Model, Operator
from motevm.isa import BOOL, COMPLEX64, FLOAT32, INT8, INT16, INT32, INT64, UINT8, DType
from motevm.isa.dtypes import DTYPES

if TYPE_CHECKING:
    from motevm.formats.tflite.node import Node
    from motevm.formats.tflite.values import Value

FLOAT = (FLOAT32,)
QUANTIZED = (INT8, UINT8, INT16)
REAL = (FLOAT32, *QUANTIZED)
NUMERIC = (*REAL, INT32, INT64)
PLAIN = (*NUMERIC, BOOL, COMPLEX64)
ANY = DTYPES

Convert: TypeAlias = Callable[["Node"], "Value | Sequence[Value]"]
_Function = TypeVar("_Function", bound=Convert)


@dataclass(frozen=True)
class Converter:
    """`types` are those that input number `operand` may have.

    Unless it `takes_uint8`, the function sees quantised uint8 tensors as int8 ones.
    """

    convert: Convert
    types: tuple[DType, ...]
    operand: int
    takes_uint8: bool


CONVERTERS: dict[str, Converter] = {}


def operator(
    kinds: str, types: tuple[DType, ...] = ANY, operand: int = 0, takes_uint8: bool = False
) -> Callable[[_Function], _Function]:
    """Register a function for the operators named, with spaces between them, in `kinds`."""

    def register(convert: _Function) -> _Function:
        converter = Converter(convert, types, operand, takes_uint8)
        CONVERTERS.update(dict.fromkeys(kinds.split(), converter))
        return convert

    return register


def require_supported(model: Model) -> None:
    """Refuse a model with one message that lists everything in the way."""
    layers: dict[str, list[str]] = {}
    for op in model.reachable_operators():
        if blocker := _blocker(op):
            layers.setdefault(blocker, []).append(f"'{op.layer}'")
    if layers:
        lines = (f"\n  {blocker}: {', '.join(names)}" for blocker, names in layers.items())
        raise MoteError(f"these operators are not supported:{''.join(lines)}")


def _blocker(op: Operator) -> str | None:
    if (converter := CONVERTERS.get(op.kind)) is None:
        return op.kind
    for position, info in enumerate((*op.inputs, *op.outputs)):
        if info is None or info.type_name in HANDLE_TYPES:
            continue
        allowed = converter.types if position == converter.operand else ANY
        if ELEMENT_TYPES.get(info.type_name) not in allowed:
            return f"{op.kind} on {info.type_name.lower()}"
    return None
