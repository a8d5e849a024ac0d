"""Reads a model file with its external data, and decodes its tensors and element types."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from motevm import isa
from motevm.errors import MoteError, require
from motevm.files import read_file
from motevm.isa import FLOAT32, DType, Tensor
from motevm.isa.dtypes import DTYPES, STRING, WIDE_UNSIGNED

NEWEST_OPSET = 29
_OTHER_FLOATS = ("DOUBLE", "FLOAT16", "BFLOAT16")


def read_model(path: Path) -> ModelProto:
    """The model, with its functions inlined and all its data in memory."""
    model = ModelProto()
    try:
        model.ParseFromString(read_file(path))
    except (DecodeError, UnicodeDecodeError):
        raise MoteError(f"{path} is not an ONNX model, or is damaged") from None
    require(
        model.graph.output and model.opset_import, f"{path} is not an ONNX model, or is cut short"
    )
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
            raise MoteError(f"the functions in {path} cannot be inlined: {error}") from None
    for graph in graphs_in(model.graph):
        require(_has_readable_names(graph), f"{path} is damaged: a name in it is not text")
        attributes = (attribute.t for node in graph.node for attribute in node.attribute)
        for tensor in (*graph.initializer, *attributes):
            if tensor.data_location == TensorProto.EXTERNAL:
                _load_external(tensor, path)
    return model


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


def _load_external(tensor: TensorProto, model: Path) -> None:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location = fields.get("location", "")
    try:
        folder = model.parent.resolve()
        file = (folder / location).resolve()
        offset, length = int(fields.get("offset", 0)), int(fields.get("length", -1))
        require(
            file.is_relative_to(folder),
            f"{model} keeps data in '{location}', which is outside the model's folder",
        )
        require(file.is_file(), f"{model} needs its external data file {file}, which is missing")
        require(
            0 <= offset <= file.stat().st_size - max(length, 0),
            f"external data file {file} is too short for '{tensor.name}'",
        )
        with file.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(max(length, -1))
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise MoteError(f"cannot read external data '{location}' of {model}: {error}") from None
    tensor.data_location = TensorProto.DEFAULT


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


def decode_tensor(proto: TensorProto, name: str) -> Tensor:
    dtype = element_type(proto.data_type)
    try:
        if dtype == STRING:
            return isa.constant(np.array(proto.string_data, "S").reshape(proto.dims), name=name)
        return isa.constant(onnx.numpy_helper.to_array(proto).astype(dtype.numpy), dtype, name)
    except (TypeError, ValueError):
        raise MoteError(f"the data of '{name}' does not match its shape and type") from None
