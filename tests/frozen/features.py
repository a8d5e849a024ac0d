"""What a file can hold, as names: instructions, their options, element types and encodings."""

import dataclasses
from enum import Enum

from motevm import isa
from motevm.formats.fields import fields_of
from motevm.formats.masm.syntax import PARTS
from motevm.formats.mote.weights import Encoding, encode
from motevm.isa.dtypes import DTYPES
from motevm.isa.extents import FUNCTIONS, Compound
from motevm.program import Port

_RECORDS = (*isa.OPERATIONS.values(), *PARTS.values(), Port, isa.Scalar)


def every_feature():
    """It follows from the instruction set, so it grows with it."""
    features = {f"type {dtype.name}" for dtype in DTYPES}
    features |= {f"constant {dtype.name}" for dtype in DTYPES}
    features |= {f"extent {name}" for name in (*FUNCTIONS, "bounded axis", "open axis")}
    features |= {f"encoding {encoding.name}" for encoding in Encoding}
    for record in _RECORDS:
        features.add(record.__name__)
        for field in fields_of(record):
            name = f"{record.__name__}.{field.name}"
            if issubclass(field.kind, Enum):
                features |= {f"{name}={member.name}" for member in field.kind}
            elif not field.is_required:
                features.add(name)
    return features


def features_of(program):
    """An option counts where it differs from its default."""
    features, seen, pending = set(), set(), [*program.entries]
    while pending:
        if id(item := pending.pop()) in seen:
            continue
        seen.add(id(item))
        features.update(_own_features(item))
        if isinstance(item, tuple):
            pending += item
        elif isinstance(item, Compound):
            pending += item.arguments
        elif dataclasses.is_dataclass(item):
            pending += (getattr(item, field.name) for field in dataclasses.fields(item))
    return features


def _own_features(item):
    if isinstance(item, isa.Tensor):
        yield f"{'type' if item.data is None else 'constant'} {item.dtype.name}"
        if item.data is not None and item.data.size:
            yield f"encoding {encode(item.data.ravel(), item.dtype, True).encoding.name}"
    elif isinstance(item, isa.Dim):
        yield f"extent {'open' if item.high is None else 'bounded'} axis"
    elif isinstance(item, Compound):
        yield f"extent {item.function}"
    elif isinstance(item, _RECORDS):
        yield (kind := type(item).__name__)
        for field in fields_of(type(item)):
            if isinstance(value := getattr(item, field.name), Enum):
                yield f"{kind}.{field.name}={value.name}"
            elif not field.is_required and value != field.default:
                yield f"{kind}.{field.name}"
