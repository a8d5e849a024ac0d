"""Custom operators, in NumPy and in C."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from onnx import TensorProto, helper

import motevm
from custom.defining import in_python
from motevm import Builder, Dim, MoteError
from motevm.custom import Operator, Plan, Spec, register
from onnx_import.nets import Net
from support import ROOT, TARGETS, run_all, run_everywhere
from tflite_import.graphs import new_graph
from tflite_import.references import load

METER = ROOT / "examples" / "custom" / "meter.masm"
LEVELS = [[np.int16(row)] for row in ([500, 0, 3, -5], [0, 0, 0, 0], [450, 1, 1, 1])]
PEAKS = [[500, 0, 3, -5], [400, 0, 0, 0], [450, 1, 1, 1]]


def in_c(operator, folder, body, init="NULL", helpers=""):
    (source := folder / f"{operator.name}.c").write_text(
        f'#include "mote.h"\n{helpers}\n'
        f"static mote_status invoke(const mote_call *call) {{ (void)call; {body} }}\n"
        f'const mote_extern my_symbol = {{"{operator.name}", {init}, invoke, NULL}};\n'
    )
    operator.c_symbol, operator.c_files = "my_symbol", [source]


def calling(name, shape=(4,), dtype="float32", **options):
    b = Builder()
    b.output("y", b.extern(name, b.input("x", shape, dtype), **options))
    return b.build()


def listed(results):
    return [y.tolist() for (y,) in results]


@pytest.mark.parametrize("target", ["emulator", *TARGETS])
def test_options_and_state_reach_an_operator_and_a_reset_clears_the_state(peak_hold, target):
    with motevm.VM(motevm.load(METER), target) as vm:
        assert listed(vm.run(*x) for x in LEVELS) == PEAKS
        vm.reset()
        assert listed([vm.run(*LEVELS[1])]) == [[0, 0, 0, 0]]


def test_without_c_the_host_calls_numpy_and_a_device_refuses(peak_hold):
    operator = peak_hold()
    operator.c_symbol, operator.c_files = None, ()
    register(operator)
    program = motevm.load(METER)
    assert listed(run_all(program, LEVELS)) == PEAKS
    with motevm.VM(program) as vm:
        assert vm.run_batch(np.concatenate(LEVELS), threads=2)[0].tolist() == PEAKS
    with pytest.raises(MoteError, match=r"need a C implementation:\n  PeakHold: 'peaks'"):
        motevm.VM(program, "cortex-m4")


@pytest.mark.parametrize("target", ["emulator", *TARGETS])
def test_a_missing_operator_is_named_when_the_vm_is_made(target):
    program = motevm.load(METER)
    with pytest.raises(MoteError, match=r"no implementation.*\n  PeakHold: 'peaks'"):
        motevm.VM(program, target)


def test_the_emulator_names_an_operator_that_has_only_c(tmp_path):
    in_c(operator := in_python("Mine", None), tmp_path, "return MOTE_OK;")
    del operator.compute
    with pytest.raises(MoteError, match="Mine has no `compute`, which the emulator needs"):
        motevm.VM(calling("Mine"), "emulator")


def test_a_firmware_that_lacks_the_c_names_the_operator():
    in_python("Mine", None).c_symbol = "mine"
    with pytest.raises(MoteError, match="that this core lacks; it calls Mine"):
        motevm.VM(calling("Mine"), "cortex-m4")


def test_c_that_only_the_users_firmware_has_leaves_the_host_to_numpy(peak_hold):
    operator = peak_hold()
    operator.c_files = ()
    register(operator)
    assert listed(run_all(motevm.load(METER), LEVELS)) == PEAKS


def test_each_use_has_its_own_state_and_the_arena_holds_it(peak_hold):
    meter, b = calling("PeakHold", (500,), "int16", options=b"\1\0"), Builder()
    x = b.input("x", (500,), "int16")
    b.output("y", b.call(meter, x) - b.call(meter, -x))
    runs = [[np.full(500, level, np.int16)] for level in (7, 0)]
    assert [y[0] for (y,) in run_everywhere(b.build(), runs)] == [8, 6]
    assert motevm.VM(b.build()).arena_bytes >= 2 * 1000 + 3 * 1000


def test_an_operator_in_a_loop_keeps_its_state_from_turn_to_turn(peak_hold):
    b = Builder()
    first = b.input("x", (2,), "int16")

    def turn(i, x, _):
        return i + 1, x * 0, b.extern("PeakHold", x, options=b"\x0a\0")

    b.output("y", b.while_(lambda i, *_: i < 4, turn, np.int32(0), first, first)[2])
    assert listed(run_everywhere(b.build(), [[np.int16([100, 50])]])) == [[70, 20]]


@pytest.mark.parametrize("suffix", [".mote", ".masm"])
def test_externs_are_saved_whole(peak_hold, tmp_path, suffix):
    b = Builder()
    x = b.input("x", (4,), "int16", scale=0.5)
    b.output("y", b.extern("PeakHold", x, options=b"d\0"))
    motevm.save(program := b.build(), path := tmp_path / f"m{suffix}")
    assert motevm.load(path) == program
    assert program.outputs[0].quantization.scale == (0.5,)


def test_c_sees_run_time_shapes_scales_scratch_and_its_init(tmp_path):
    def plan(node):
        rows, columns = node.inputs[0].shape
        return Plan([Spec(np.float32, (columns, rows))], 4 * rows * columns, state_bytes=4)

    def compute(node, x):
        spec = node.inputs[0]
        return [(x.T.astype(np.float32) - spec.zero_point) * np.float32(spec.scale) + 3]

    body = """
        mote_tensor x, y;
        mote_call_input(call, 0, &x), mote_call_output(call, 0, &y);
        if (mote_call_input(call, 1, &x) != MOTE_BAD_ARGUMENT || call->scratch_bytes < y.bytes)
            return MOTE_EXTERN_FAILED;
        float *real = call->scratch;
        for (uint32_t i = 0; i < x.bytes; i++)
            real[i] = (float)(((int8_t *)x.data)[i] - x.zero_point) * x.scale;
        for (uint32_t i = 0; i < x.bytes; i++)
            ((float *)y.data)[i] = real[i % y.shape[1] * x.shape[1] + i / y.shape[1]]
                                   + *(float *)call->state;
        return MOTE_OK;"""
    init = "static mote_status init(const mote_call *c) { *(float *)c->state = 3; return MOTE_OK; }"
    in_c(in_python("Turn", compute, plan), tmp_path, body, "init", init)
    b = Builder()
    x = b.input("x", (Dim(2, 9), 3), "int8", scale=0.25, zero_point=-3)
    start = b.input("start", (), "int32")
    b.output("all", b.extern("Turn", x))
    b.output("window", b.extern("Turn", x[start : start + 2]))
    runs = [[np.arange(3 * n, dtype=np.int8).reshape(n, 3), np.int32(n - 2)] for n in (9, 2, 5)]
    assert [y.shape for y, _ in run_everywhere(b.build(), runs)] == [(3, 9), (3, 2), (3, 5)]


def test_an_open_batch_axis_reaches_the_operator():
    in_python("Twice", lambda node, x: [2 * x])
    runs = [[np.ones((n, 2), np.float32)] for n in (3, 1)]
    results = run_everywhere(calling("Twice", (None, 2)), runs, ["host"])
    assert listed(results) == [[[2, 2]] * 3, [[2, 2]]]


def test_state_and_what_init_put_there_survive_a_change_of_batch(tmp_path):
    counter = in_python("Count", None, lambda node: Plan([Spec(np.int32, ())], state_bytes=4))
    init = "static mote_status init(const mote_call *c) { *(int *)c->state = 40; return MOTE_OK; }"
    body = "mote_tensor y; mote_call_output(call, 0, &y);"
    in_c(
        counter, tmp_path, body + "*(int *)y.data = ++*(int *)call->state; return 0;", "init", init
    )
    with motevm.VM(calling("Count", (None,))) as vm:
        for _ in range(2):
            assert listed(vm.run(np.zeros(n, np.float32)) for n in (1, 2, 1, 3)) == [41, 42, 43, 44]
            vm.reset()


def test_an_extern_is_never_folded_or_dropped():
    seen = []
    in_python("Log", lambda node, x: seen.append(x.item()) or [], lambda node: Plan([]))
    b = Builder()
    b.extern("Log", b.constant(np.float32(5)))
    b.output("y", b.input("x", (1,)))
    run_all(b.build(), [[np.float32([0])]] * 2)
    assert seen == [5, 5]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("status", "text"),
    [("OUT_OF_RANGE", "index out of range"), ("RUNNING", "the custom operator failed")],
)
def test_a_failure_in_c_names_the_instruction(tmp_path, target, status, text):
    in_c(in_python("Fails", None), tmp_path, f"return MOTE_{status};")
    with pytest.raises(MoteError, match=f"Extern Fails '.*': {text}"):
        run_all(calling("Fails"), [[np.zeros(4, np.float32)]], target)


@pytest.mark.parametrize("target", ["emulator", "host"])
@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda node, x: 1 / 0, "operator Odd: ZeroDivisionError: division by zero"),
        (lambda node, x: x, "must return a list of 1 arrays"),
        (lambda node, x: [x[:2]], r"is float32\[2\], but was planned as float32\[4\]"),
        (lambda node, x: [x.astype(float)], r"is float64\[4\]"),
        (lambda node, x: x.fill(1), "read-only"),
    ],
)
def test_a_failure_in_numpy_is_an_error_that_names_the_operator(target, compute, message):
    in_python("Odd", compute)
    with pytest.raises(MoteError, match=message):
        run_all(calling("Odd"), [[np.zeros(4, np.float32)]], target)


def test_an_interrupt_crosses_the_core():
    def interrupted(node, x):
        raise KeyboardInterrupt

    in_python("Slow", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_all(calling("Slow"), [[np.zeros(4, np.float32)]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda op: setattr(op, "c_symbol", "other"), "cannot load other from Mine.c"),
        (lambda op: vars(op).update(c_files=[], compute=Operator().compute), "needs `compute`"),
        (
            lambda op: op.c_files[0].write_text(op.c_files[0].read_text().replace("invoke,", "0,")),
            "my_symbol needs a name and an invoke function",
        ),
        (lambda op: op.c_files[0].unlink(), r"Mine\.c is missing"),
        (lambda op: op.c_files[0].write_text("oops"), r"(?s)failed with exit code.*oops"),
        (
            lambda op: op.c_files[0].write_text(op.c_files[0].read_text().replace("Mine", "Yours")),
            "in C, my_symbol has the name 'Yours'",
        ),
    ],
)
def test_c_that_does_not_match_is_refused_when_the_vm_is_made(tmp_path, spoil, message):
    in_c(operator := in_python("Mine", None), tmp_path, "return MOTE_OK;")
    spoil(operator)
    with pytest.raises(MoteError, match=message):
        motevm.VM(calling("Mine"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "needs a name"),
        ({"name": "A", "c_symbol": "a; b"}, "must be a C identifier"),
        ({"name": "A", "c_symbol": "a", "c_files": "a.c"}, "must be a list"),
        ({"name": "A", "c_symbol": "a", "c_files": ["a.cc"]}, r"must be \.c and \.h files"),
        ({"name": "A", "c_files": ["a.c"]}, "has c_files, but no c_symbol"),
    ],
)
def test_a_malformed_operator_is_not_registered(fields, message):
    with pytest.raises(MoteError, match=message):
        register(type("Mine", (Operator,), fields)())


def test_the_core_names_an_extern_that_its_table_lacks(peak_hold):
    from motevm.compiler import link
    from motevm.runtime.cores import extension, usable_cores

    ffi, lib, core = extension().ffi, extension().lib, usable_cores()["portable"]
    data = link(motevm.load(METER), "portable").data
    image, arena = ffi.from_buffer(np.frombuffer(data, np.uint64).copy()), ffi.new("uint64_t[64]")
    assert core.check(image, len(data), core.ops, ffi.NULL) == lib.MOTE_MISSING_EXTERN
    status = core.init(ffi.new("mote_vm *"), image, core.ops, arena, 256, arena + 32, 256)
    assert status == lib.MOTE_MISSING_EXTERN
    assert ffi.string(lib.mote_missing_extern(image, core.ops)) == b"PeakHold"


def tflite_meter(shape=(4,)):
    g = new_graph()
    x = g.input((4,), "i16")
    g.op("PeakHold", [x], g.like(x, shape))
    g.table.operators[0].customOptions = [100, 0]
    return g


def test_a_tflite_custom_operator_becomes_an_extern(request):
    early = load(tflite_meter())
    request.getfixturevalue("peak_hold")
    assert listed(run_everywhere(early, LEVELS)) == PEAKS
    assert listed(run_everywhere(load(tflite_meter(shape=())), LEVELS)) == PEAKS


def test_a_shape_that_the_operator_contradicts_is_refused(request):
    early = load(tflite_meter(shape=()))
    request.getfixturevalue("peak_hold")
    with pytest.raises(MoteError, match=r"gives int16\[4\], but the program has int16\[\]"):
        motevm.VM(early)


def test_an_operator_stands_in_for_a_tflite_builtin_and_reads_its_options():
    def bucketize(node, x):
        return [np.int32(np.digitize(x, flexbuffers.Loads(node.options)["boundaries"]))]

    in_python("tflite:BUCKETIZE", bucketize, lambda node: Plan(node.outputs))
    g = new_graph()
    g.op("BUCKETIZE", [g.input((3,))], g.result("i32", shape=(3,)), "Bucketize", boundaries=[0, 2])
    assert listed(run_all(load(g), [[np.float32([-1, 1, 5])]])) == [[0, 1, 2]]


def onnx_shift(folder, declared):
    net = Net()
    x = net.conv(net.input("n", 2, 4, 4, n=1), 3, 2, 3, 3)
    shifted = net.Shift(x, domain="com.example", by=[1.0, 2.0, 3.0], note="each channel")
    model = net.model(x, net.Relu(shifted))
    model.opset_import.add(domain="com.example", version=1)
    if declared:
        kind = helper.make_tensor_value_info(shifted, TensorProto.FLOAT, ("n", 3, 4, 4))
        model.graph.value_info.append(kind)
    (path := folder / "shift.onnx").write_bytes(model.SerializeToString())
    return path


def register_shift():
    def shift(node, x):
        attributes = flexbuffers.Loads(node.options)
        assert attributes["note"] == "each channel"
        return [x + np.float32(attributes["by"]).reshape(3, 1, 1)]

    in_python("com.example:Shift", shift)


@pytest.mark.parametrize("declared", [True, False])
def test_an_onnx_custom_domain_becomes_an_extern_on_the_files_own_axes(tmp_path, declared):
    path = onnx_shift(tmp_path, declared)
    if declared:
        program = motevm.load(path)
        with pytest.raises(MoteError, match=r"no implementation.*\n  com.example:Shift"):
            motevm.VM(program)
        register_shift()
    else:
        with pytest.raises(MoteError, match=r"register com\.example:Shift before loading"):
            motevm.load(path)
        register_shift()
        program = motevm.load(path)
    x = np.random.default_rng(0).standard_normal((2, 2, 4, 4), np.float32)
    ((before, after),) = run_everywhere(program, [[x]], ["host"])
    np.testing.assert_allclose(after, np.maximum(before + np.c_[1:4][..., None], 0), rtol=1e-6)


@pytest.mark.parametrize("source", ["int8", "uint8", "int32", "int64", "uint32", "uint64"])
def test_wide_unsigned_integers_are_cast_as_numpy_does(source):
    limits, b = np.iinfo(source), Builder()
    values = np.array([limits.min, limits.max, limits.max // 2 + 1, 0, 77], source)
    x = b.input("x", (5,), source)
    kinds = ["uint32", "uint64"] + ["int8", "int16", "int32", "int64"] * (values.itemsize > 2)
    for kind in kinds:
        b.output(kind, x[::-1].astype(kind))
    (results,) = run_everywhere(b.build(), [[values]])
    assert [y.tolist() for y in results] == [values[::-1].astype(kind).tolist() for kind in kinds]
