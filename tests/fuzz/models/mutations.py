"""Damage that is aimed at a file's structure, since a changed weight teaches nothing.

Each class studies one valid file, and then makes any number of damaged copies.
"""

import contextlib
import math
import re
import zlib
from unittest import mock

import numpy as np
import onnx
from flatbuffers import number_types
from flatbuffers.table import Table

from motevm import isa
from motevm.formats import mote
from motevm.formats.fields import fields_of
from motevm.formats.masm.syntax import PARTS
from motevm.formats.onnx import operators  # noqa: F401 - registers them
from motevm.formats.onnx.graph import OPERATORS
from motevm.formats.tflite import reader
from motevm.isa.dtypes import DTYPES

_EDGES = [
    sign * 2**bits + step
    for bits in (7, 8, 15, 16, 24, 30, 31, 32, 62, 63)
    for sign in (1, -1)
    for step in (-1, 0)
]
_REALS = [0.0, -0.0, -1.0, 0.5, 1e-45, 1e-20, 1e-6, 1e6, 1e20, 3e38, math.inf, -math.inf, math.nan]
_SHORT_VECTOR = 64


def other_number(random, old):
    if isinstance(old, float):
        return random.choice([*_REALS, -old, old * 1000])
    near = [0, 1, -1, old - 1, old + 1, old * 2, -old, random.randint(-8, 8), random.randint(0, 16)]
    return random.choice([*near, random.randint(0, 220), *random.choices(_EDGES, k=3)])


def edited(random, content):
    """A truncation, or a few random bytes, with no regard for what they mean."""
    if random.random() < 0.2:
        return content[: random.randrange(len(content))]
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 4, 8])):
        at = random.randrange(len(data))
        data[at] = random.choice(
            [0, 255, data[at] ^ 1 << random.randrange(8), random.randrange(256)]
        )
    return bytes(data)


def resealed(content):
    """A .mote file with its length and checksum made right, so that damage reaches the reader."""
    seal = np.array([len(content), zlib.crc32(content[24:])], "<u4").tobytes()
    return content[:16] + seal + content[24:] if len(content) >= 24 else content


class Flatbuffer:
    """Changes the numbers that the reader is seen to look at."""

    def __init__(self, content, read):
        self.content = content
        values, offsets, lengths, vectors = {}, {}, {}, {}
        get, as_numpy = Table.Get, Table.GetVectorAsNumpy
        links = number_types.VOffsetTFlags, number_types.SOffsetTFlags, number_types.UOffsetTFlags

        def noted_get(table, flags, at):
            (offsets if flags in links else values)[at] = np.dtype(flags.packer_type.format)
            return get(table, flags, at)

        def noted_vector(table, flags, field):
            vector, start = as_numpy(table, flags, field), table.Vector(field)
            lengths[start - 4] = np.dtype("<u4")
            # Short runs of bytes are mostly shapes and indices.
            dtype = (
                np.dtype("<i4") if vector.itemsize == 1 and not len(vector) % 4 else vector.dtype
            )
            size = vector.nbytes if vector.nbytes <= _SHORT_VECTOR else dtype.itemsize
            vectors.update(dict.fromkeys(range(start, start + size, dtype.itemsize), dtype))
            return vector

        with mock.patch.multiple(Table, Get=noted_get, GetVectorAsNumpy=noted_vector):
            read(content)
        pools = [values] * 4 + [vectors] * 5 + [lengths] * 2 + [offsets]
        self.pools = [list(pool.items()) for pool in pools if pool]

    def damaged(self, random):
        data = bytearray(self.content)
        for _ in range(random.choice([1, 1, 1, 2, 2, 3, 5])):
            at, dtype = random.choice(random.choice(self.pools))
            place = np.frombuffer(data, dtype, 1, at)
            with np.errstate(all="ignore"):
                new = other_number(random, place.item())
                place[0] = new if dtype.kind == "f" else np.uint64(new % 2**64).astype(dtype)
        return bytes(data)


class Tflite(Flatbuffer):
    def __init__(self, content):
        super().__init__(content, reader.parse)


class Mote(Flatbuffer):
    def __init__(self, content):
        super().__init__(content, mote.loads)

    def damaged(self, random):
        return resealed(super().damaged(random))


class Onnx:
    """Changes, drops and repeats the fields of the protobuf."""

    def __init__(self, content):
        self.content = content
        model = onnx.load_from_string(content)
        values = (value for message, field in _fields(model) for value in _items(message, field))
        self.words = sorted({value for value in values if isinstance(value, str)} | {""})

    def damaged(self, random):
        model = onnx.load_from_string(self.content)
        for _ in range(random.choice([1, 1, 1, 2, 2, 3, 5])):
            if fields := list(_fields(model)):
                with contextlib.suppress(ValueError):  # a number that the field cannot hold
                    self._change(random, *random.choice(fields))
        return model.SerializeToString()

    def _change(self, random, message, field):
        value = getattr(message, field.name)
        if isinstance(message, onnx.NodeProto) and random.random() < 0.2:
            _add_attribute(random, message)
        elif not field.is_repeated and (field.message_type or random.random() < 0.1):
            message.ClearField(field.name)
        elif not field.is_repeated:
            setattr(message, field.name, self._other(random, field, value))
        elif field.message_type or random.random() < 0.3:
            at = random.randrange(len(value))
            value.append(value[at]) if random.random() < 0.5 else value.pop(at)
        else:
            at = random.randrange(len(value))
            value[at] = self._other(random, field, value[at])

    def _other(self, random, field, old):
        if field.name == "op_type":
            return random.choice(sorted(OPERATORS))
        if field.name == "dim_value":
            return random.choice([0, 1, other_number(random, old)])
        if field.name == "raw_data" and old and not len(old) % 4:
            dtype = random.choice(["<f4", "<i4"] + ["<i8"] * 3 * (not len(old) % 8))
            numbers = np.frombuffer(old, dtype).copy()
            at = random.randrange(len(numbers))
            with contextlib.suppress(OverflowError), np.errstate(all="ignore"):
                numbers[at] = other_number(random, numbers[at].item())
            return numbers.tobytes()
        if isinstance(old, bytes):
            return edited(random, old or b"x")
        return random.choice(self.words) if isinstance(old, str) else other_number(random, old)


def _items(message, field):
    value = getattr(message, field.name)
    return value if field.is_repeated else [value]


def _fields(message):
    for field, _ in message.ListFields():
        if field.name not in ("doc_string", "metadata_props", "value_info", "producer_name"):
            yield message, field
            for item in _items(message, field) if field.message_type else ():
                yield from _fields(item)


def _add_attribute(random, node):
    """One that the operator has, mostly of the right type."""
    if not onnx.defs.has(node.op_type) or not (
        known := onnx.defs.get_schema(node.op_type).attributes
    ):
        return
    name, numbers = random.choice(sorted(known)), [other_number(random, 2) for _ in range(6)]
    values = {
        "INT": numbers[0],
        "INTS": numbers[: random.randint(1, 6)],
        "FLOAT": other_number(random, 1.0),
        "FLOATS": [other_number(random, 1.0)],
    }
    wanted = values.get(known[name].type.name) if random.random() < 0.9 else None
    node.attribute.append(
        onnx.helper.make_attribute(name, wanted or random.choice([*values.values()]))
    )


class Masm:
    """Changes words and numbers, adds fields, and drops or repeats lines."""

    _RECORDS = (*isa.OPERATIONS.values(), *PARTS.values())
    _FIELDS = {kind.__name__: [field.name for field in fields_of(kind)] for kind in _RECORDS}  # noqa: RUF012
    _TYPES = (*map(str, DTYPES), "string999")
    _ODD = re.split(
        "; ?",
        "[]; [0]; [1, 2]; [[1]]; (); None; True; 0; -1; 1.5; nan; inf; ''; b'a'; ...; _; 1j; 10**9;"
        f"{'9' * 30}; full(0); random(1); Dim(0, 9); Dim(1); State(0); Finish(); Rescale(1, 0);"
        "Align(1); Window(same=True); Window(dilation=[999, 9])",
    )

    def __init__(self, content):
        self.text = content.decode()
        # Types on results are checked, and would stop most changes from going any further.
        self.untyped = re.sub(
            r"(?m)^( +\w+): [^=\n]*(\([^\n]*?\))?( = (?!\[|base64|full|[-\dTF]))",
            r"\1\3",
            self.text,
        )

    def damaged(self, random):
        text = random.choice([self.text, self.untyped, self.untyped])
        for _ in range(random.choice([1, 1, 1, 2, 2, 3])):
            text = self._changed(random, text)
        return text.encode()

    def _changed(self, random, text):
        def found(pattern):
            return re.findall(pattern, text) or ["x"]

        def number(old):
            return str(other_number(random, float(old) if "." in old else int(old)))

        def with_field(call):
            name = random.choice(self._FIELDS.get(call.partition("(")[0], ["axis"]))
            return f"{call[:-1]}, {name}={random.choice([*self._ODD, *self._TYPES, number('1')])})"

        variable, choice, whole = (
            r"\b[a-z]\w*\b(?![(=\"])",
            r'"[a-z_]{2,20}"',
            r"(?<![\w.+/])-?\d+(?:\.\d+)?\b",
        )
        pattern, change = random.choice(
            [
                *[(whole, number)] * 5,
                *[(variable, lambda _: random.choice(found(variable)))] * 3,
                *[(r"\b[A-Z]\w+\([^()\n]*\)", with_field)] * 2,
                (r"\b(?:u?int|float|bool)\d*\b", lambda _: random.choice(self._TYPES)),
                (choice, lambda _: random.choice(found(choice))),
                (r"\b[A-Z]\w+(?=\()", lambda _: random.choice(sorted(self._FIELDS))),
                (rf"{variable}|{whole}|\[[^][\n]*\]", lambda _: random.choice(self._ODD)),
                (r", -?\w+(?=[],)])", lambda item: item * random.choice([0, 2])),
                (r".*\n", lambda line: line * random.choice([0, 2])),
                (r"[^\w\s]", lambda _: random.choice("+-*/%@:,.()[]=<&")),
            ]
        )
        if not (places := list(re.finditer(pattern, text))):
            return text
        place = random.choice(places)
        return text[: place.start()] + change(place[0]) + text[place.end() :]


MUTATORS = {".tflite": Tflite, ".onnx": Onnx, ".mote": Mote, ".masm": Masm}
