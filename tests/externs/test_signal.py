"""TFLM's Signal operators give its bits."""

import re

import numpy as np
import pytest

import motevm
from externs import signal_cases as cases
from externs.audio import invoke, micro_interpreter, recording
from externs.signal_cases import CASES, custom, drawn
from motevm.compiler import Options
from motevm.device import find_device, firmware
from motevm.device.tools import cross_tool, run_tool
from support import CORPUS, TARGETS, assert_same, needs_corpus, run_everywhere
from tflite_import.graphs import new_graph
from tflite_import.references import assert_matches, load, run_micro

EVERYWHERE = ["emulator", *TARGETS]


def run_micro_with_blanks(graph, runs):
    results = run_micro(graph, runs)
    for run, arrays in enumerate(results):
        for value, array in zip(graph.outputs, arrays, strict=True):
            if hasattr(value, "blank"):
                array[value.blank(run)] = 0
    return results


def graph_of(*builders):
    graph = new_graph(builders[0].__name__)
    for build in builders:
        for arguments in CASES[build]:
            build(graph, *arguments)
    return graph


# Operators share a model, because each model costs a firmware.
@pytest.mark.parametrize(
    "builders",
    [
        (cases.rfft, cases.irfft),
        tuple(build for build in CASES if build not in (cases.rfft, cases.irfft)),
    ],
    ids=["transforms", "others"],
)
def test_operators_match_tflite_micro_over_consecutive_runs(builders):
    graph = graph_of(*builders)
    assert_matches(graph, run_micro_with_blanks, graph.runs(8))


@pytest.mark.parametrize("target", ["emulator", "host"])
def test_reset_forgets_the_past(target):
    graph = graph_of(
        cases.framer, cases.stacker, cases.delay, cases.overlap_add, cases.subtract_noise
    )
    runs = graph.runs(4)
    with motevm.VM(load(graph), target=target) as vm:

        def play():
            return [[y.tolist() for y in vm.run(*inputs)] for inputs in runs]

        first, second = play(), play()
        vm.reset()
        assert play() == first != second


def test_integer_operators_link_no_floating_point():
    graph = new_graph()
    for build, instances in CASES.items():
        build(graph, *instances[0])
    cases.rfft(graph, "i32", 8, (8,))
    device = find_device("cortex-m0plus")
    with firmware.built(device, device.link(load(graph), Options()), graph.runs(1)[0]) as files:
        symbols = run_tool([cross_tool(device, "nm"), files.once])
    assert "mote_signal_rfft_int16" in symbols
    assert not re.findall(r"__aeabi_[fd]\w+|mote_signal_\w+float32|mote_detection", symbols)


def on_host(graph, *inputs):
    return run_everywhere(load(graph), [inputs], ["host"])[0]


def test_a_loud_int32_transform_is_right_where_tflite_micro_overflows():
    graph = new_graph()
    cases.rfft(graph, "i32", 64, (64,))
    square = np.where(np.arange(64) % 16 < 8, 2**31 - 2**20, 2**20 - 2**31).astype(np.int32)
    exact = (np.fft.rfft(square) / 64).view(np.float64)
    np.testing.assert_allclose(on_host(graph, square)[0], exact, rtol=0, atol=8)
    assert np.abs(run_micro(graph, [[square]])[0][0] - exact).max() > 2**30


def one_filter(first_bin, first_weight, width):
    graph = new_graph()
    tables = [[1, 2, 3, 4], [10, 20, 30, 40], [0, first_bin], [0, first_weight], [2, width]]
    inputs = [cases.magnitudes(graph, 3), *(graph.constant(table, "i16") for table in tables)]
    custom(graph, "SignalFilterBank", inputs, [("uint64", (1,))], num_channels=1)
    return graph


def test_a_band_may_reach_past_the_spectrum():
    assert_same(on_host(one_filter(2, 2, 2), np.uint32([1, 2, 100]))[0], np.uint64([350]))


@pytest.mark.parametrize("target", ["emulator", "host"])
@pytest.mark.parametrize("band", [(-1, 0, 1), (4, 0, 1), (0, -1, 1), (0, 3, 2), (0, 0, -1)])
def test_a_band_outside_its_tables_is_an_error(target, band):
    vm = motevm.VM(load(one_filter(*band)), target=target)
    with vm, pytest.raises(motevm.MoteError, match="out of range"):
        vm.run(np.uint32([1, 2, 3]))


@pytest.mark.parametrize("target", ["emulator", "host"])
@pytest.mark.parametrize("shift", [-1, 32])
def test_a_shift_beyond_the_word_is_an_error(target, shift):
    graph = new_graph()
    cases.square_root(graph, 1, drawn(graph, (), "i32", lambda: shift))
    vm = motevm.VM(load(graph), target=target)
    with vm, pytest.raises(motevm.MoteError, match="out of range"):
        vm.run(*graph.runs(1)[0])


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (cases.rfft, ("i16", 28, (28,)), "no prime factor above 5"),
        (cases.rfft, ("i16", 15, (15,)), "must be even"),
        (cases.rfft, ("f32", 16, (17,)), "17 samples do not fit"),
        (cases.window, ((4,), 32), "'shift' is 32, and must be a whole number from 0 to 31"),
        (cases.window, ((4,), "wide"), "needs a number as its option 'shift'"),
        (cases.energy, (4, 0, 5), "'end_index' is 5"),
        (cases.framer, ((), 1, 2, 3, True), "'frame_size' is 2"),
        (cases.stacker, (2, 1, 0, 3), "'stacker_step' is 3"),
        (cases.overlap_add, ("f32", (2, 4), 5), "'frame_step' is 5"),
        (cases.overlap_add, ("i32", (2, 4), 2), "must be int16 or float32"),
        (cases.delay, ((4,), 2**30), "too many samples"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(build, arguments, message):
    build(graph := new_graph(), *arguments)
    with pytest.raises(motevm.MoteError, match=message):
        load(graph)


def test_damaged_options_and_run_time_shapes_are_refused():
    b = motevm.Builder()
    with pytest.raises(motevm.MoteError, match="not a FlexBuffer map"):
        b.extern("SignalDelay", b.input("x", (4,), "int16"), options=b"\xff\x24\x01")
    with pytest.raises(motevm.MoteError, match="shape of input 0"):
        b.extern("SignalFftAutoScale", b.input("y", (motevm.Dim(1, 9),), "int16"))


@needs_corpus
@pytest.mark.parametrize("target", EVERYWHERE)
def test_the_audio_preprocessor_is_bit_exact_and_resets(target):
    path = CORPUS / "public" / "audio_preprocessor_int8.tflite"
    frames = np.lib.stride_tricks.sliding_window_view(recording(), 480)[::320, None]
    reference = micro_interpreter(path)
    expected = [invoke(reference, frame) for frame in frames]
    assert len(np.unique(expected)) > 100  # the recording exercises the range
    with motevm.VM(motevm.load(path), target=target) as vm:
        assert_same([vm.run(frame)[0] for frame in frames], expected)
        assert (vm.run(frames[10])[0] != expected[10]).any()
        vm.reset()
        assert_same([vm.run(frame)[0] for frame in frames[:20]], expected[:20])
