"""Reads a model file with its external data, and decodes its tensors and element types."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from motevm import isa
from motevm.errors import MoteError, require
from motevm.files import read_file
from motevm.formats.onnx.functions import inlined
from motevm.isa import FLOAT32, DType, Tensor, TensorType
from motevm.isa.dtypes import DTYPES, STRING, WIDE_UNSIGNED
from motevm.isa.extents import static
from motevm.limits import MAX_FILE_BYTES, MAX_IMPLIED_BYTES, Allowance, Budget

NEWEST_OPSET = 29
_OTHER_FLOATS = ("DOUBLE", "FLOAT16", "BFLOAT16")


def read_model(path: Path) -> ModelProto:
    """The model, with its functions inlined and all its data in memory."""
    return read_sized_model(path)[0]


def read_sized_model(path: Path) -> tuple[ModelProto, int]:
    """Also gives the bytes that it takes in its files."""
    model, content = ModelProto(), read_file(path)
    try:
        model.ParseFromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise MoteError(f"{path} is not an ONNX model, or is damaged") from None
    require(
        model.graph.output and model.opset_import, f"{path} is not an ONNX model, or is cut short"
    )
    if model.functions:
        try:
            model = inlined(model, Budget.for_import(len(content)))
        except MoteError as error:
            raise MoteError(f"the functions in {path} cannot be inlined: {error}") from None
    external = _ExternalData(path)
    for graph in graphs_in(model.graph):
        require(_has_readable_names(graph), f"{path} is damaged: a name in it is not text")
        attributes = (attribute.t for node in graph.node for attribute in node.attribute)
        for tensor in (*graph.initializer, *attributes):
            if tensor.data_location == TensorProto.EXTERNAL:
                external.load(tensor)
    return model, len(content) + min(external.bytes_read, external.bytes_held)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs_in(inner)


def _has_readable_names(graph: GraphProto) -> bool:
    # Protobuf hands over bytes where a string field is not UTF-8.
    ports = (*graph.input, *graph.output)
    names = [port.name for port in ports] + [tensor.name for tensor in graph.initializer]
    names += [dim.dim_param for port in ports for dim in port.type.tensor_type.shape.dim]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output]
    return all(isinstance(name, str) for name in names)


class _ExternalData:
    def __init__(self, model: Path) -> None:
        self.model = model
        self.files: set[Path] = set()
        self.bytes_held = self.bytes_read = 0

    def load(self, tensor: TensorProto) -> None:
        fields = {entry.key: entry.value for entry in tensor.external_data}
        location, model = fields.get("location", ""), self.model
        try:
            folder = model.parent.resolve()
            file = (folder / location).resolve()
            offset, length = int(fields.get("offset", 0)), int(fields.get("length", -1))
            require(
                file.is_relative_to(folder),
                f"{model} keeps data in '{location}', which is outside the model's folder",
            )
            require(
                file.is_file(), f"{model} needs its external data file {file}, which is missing"
            )
            size = file.stat().st_size
            require(
                0 <= offset <= size - max(length, 0),
                f"external data file {file} is too short for '{tensor.name}'",
            )
            length = size - offset if length < 0 else length
            self._count(file, size, length)
            with file.open("rb") as stream:
                stream.seek(offset)
                tensor.raw_data = stream.read(length)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise MoteError(f"cannot read external data '{location}' of {model}: {error}") from None
        tensor.data_location = TensorProto.DEFAULT

    def _count(self, file: Path, size: int, length: int) -> None:
        """Many tensors may name the same bytes."""
        self.bytes_held += size * (file not in self.files)
        self.bytes_read += length
        self.files.add(file)
        limit = min(self.bytes_held + MAX_IMPLIED_BYTES, MAX_FILE_BYTES)
        require(
            self.bytes_read <= limit,
            f"the external data of {self.model} takes more than the limit of {limit:,} bytes",
        )


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code) if known else f"number {code}"


def element_type(code: int) -> DType:
    """Inside a graph, floats of every width are computed as float32."""
    name = type_name(code)
    if name in _OTHER_FLOATS:
        return FLOAT32
    for dtype in DTYPES:
        if dtype.onnx == name and dtype not in (isa.COMPLEX64, *WIDE_UNSIGNED):
            return dtype
    raise MoteError(f"element type {name.lower()} is not supported")


def decode_tensor(proto: TensorProto, name: str, room: Allowance) -> Tensor:
    dtype = element_type(proto.data_type)
    mismatch = MoteError(f"the data of '{name}' does not match its shape and type")
    count = math.prod(static(TensorType(dtype, tuple(proto.dims)).shape))
    fields = proto.raw_data, proto.float_data, proto.double_data, proto.string_data
    if count > 2 * sum(map(len, (*fields, proto.int32_data, proto.int64_data))):
        raise mismatch
    longest = max(map(len, proto.string_data), default=0)
    room.spend(max(count * dtype.size, len(proto.string_data) * longest))
    try:
        if dtype == STRING:
            return isa.constant(np.array(proto.string_data, "S").reshape(proto.dims), name=name)
        return isa.constant(onnx.numpy_helper.to_array(proto).astype(dtype.numpy), dtype, name)
    except (TypeError, ValueError):
        raise mismatch from None
