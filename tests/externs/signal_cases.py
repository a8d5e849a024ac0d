"""Instances of each Signal operator in a .tflite graph, with inputs that reach their edges."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from flatbuffers import flexbuffers

NAMES = {"i16": "int16", "i32": "int32", "f32": "float32"}


def custom(g, name, inputs, outputs, **options):
    """`outputs` are (type, shape) pairs."""
    results = g.op(name, inputs, [g.result(kind, shape=shape) for kind, shape in outputs])
    g.table.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    return results


def drawn(g, shape, kind, draw):
    value = g.tensor(shape, kind, name="input")
    value.draw = lambda: np.asarray(draw(), NAMES.get(kind, kind)).reshape(shape)
    g.inputs.append(value)
    return value


def leave_blank(value, where):
    """TFLM does not write `where(run)` of this output. We write zeros there."""
    value.blank = where


def samples(g, shape):
    """By turns loud, quiet, clipped and silent."""

    def draw():
        noise = g.rng.integers(-32768, 32768, shape)
        clipped = np.clip(noise * 3, -32768, 32767)
        return g.choice(
            noise, noise >> g.integer(1, 15), noise >> g.integer(1, 15), clipped, 0 * noise
        )

    return drawn(g, shape, "i16", draw)


def magnitudes(g, count, bits=32):
    """Numbers of every length, some of them at the ends of their octaves."""

    def one():
        top = 2 ** g.integer(0, bits)
        return g.choice(top - 1, top // 2, *[int.from_bytes(g.rng.bytes(8)) % top] * 4)

    return drawn(g, (count,), f"uint{bits}", lambda: [one() for _ in range(count)])


def window(g, shape, shift):
    weights = g.constant(g.random(shape[-1:], "i16"), "i16")
    custom(g, "SignalWindow", [samples(g, shape), weights], [("i16", shape)], shift=shift)


def auto_scale(g, size, values=None):
    x = (
        drawn(g, (size,), "i16", lambda: g.rng.choice(values, size))
        if values
        else samples(g, (size,))
    )
    custom(g, "SignalFftAutoScale", [x], [("i16", (size,)), ("i32", ())])


def _transform(g, name, kind, size, shape, result):
    if kind == "i16":
        x = samples(g, shape)
    else:  # beyond half of the range, TFLM's int32 sums overflow
        x = g.input(shape, kind, **({"low": -(2**30), "high": 2**30} if kind == "i32" else {}))
    code = getattr(TensorType, NAMES[kind].upper())
    custom(g, name, [x], [(kind, result)], T=code, fft_length=size)


def rfft(g, kind, size, shape):
    _transform(g, "SignalRfft", kind, size, shape, (*shape[:-1], size + 2))


def irfft(g, kind, size, outer):
    _transform(g, "SignalIrfft", kind, size, (*outer, size + 2), (*outer, size))


def energy(g, bins, start, end):
    x = samples(g, (2 * bins,))
    (y,) = custom(g, "SignalEnergy", [x], [("uint32", (bins,))], start_index=start, end_index=end)
    leave_blank(y, lambda _: np.r_[:start, end:bins])


def filter_bank(g, bins, channels):
    widths = g.rng.integers(0, 9, channels + 1)
    weights = [g.random((widths.sum() + 1,), "i16") for _ in range(2)]
    tables = [*weights, g.rng.integers(0, bins - widths + 1), widths.cumsum() - widths, widths]
    inputs = [magnitudes(g, bins), *(g.constant(table, "i16") for table in tables)]
    custom(g, "SignalFilterBank", inputs, [("uint64", (channels,))], num_channels=channels)


def square_root(g, count, shift, near_squares=False):
    def draw():
        roots = [
            g.choice(2**16 - 1, 2**32 - 1, g.integer(1, 2 ** g.integer(1, 32) - 1))
            for _ in range(count)
        ]
        return [r * r + g.choice(-1, 0, r, r + 1, 2 * r) for r in roots]

    x = drawn(g, (count,), "uint64", draw) if near_squares else magnitudes(g, count, 64)
    custom(g, "SignalFilterBankSquareRoot", [x, shift], [("uint32", (count,))])


def subtract_noise(g, channels, clamping, smoothing_bits):
    even, odd = g.integer(1, 4000), g.integer(1, 4000)
    return custom(
        g,
        "SignalFilterBankSpectralSubtraction",
        [magnitudes(g, channels)],
        [("uint32", (channels,))] * 2,
        num_channels=channels,
        smoothing=even,
        one_minus_smoothing=2**14 - even,
        alternate_smoothing=odd,
        alternate_one_minus_smoothing=2**14 - odd,
        smoothing_bits=smoothing_bits,
        min_signal_remaining=g.integer(0, 2000),
        clamping=clamping,
        spectral_subtraction_bits=14,
    )


def pcan(g, channels, shift):
    gains = g.constant(g.random((125,), "i16"), "i16")
    inputs = [magnitudes(g, channels), magnitudes(g, channels), gains]
    custom(g, "SignalPCAN", inputs, [("uint32", (channels,))], snr_shift=shift)


def log(g, channels, bits, scale):
    options = {"input_correction_bits": bits, "output_scale": scale}
    custom(g, "SignalFilterBankLog", [magnitudes(g, channels)], [("i16", (channels,))], **options)


def framer(g, outer, steps, size, step, prefill):
    x, shape = samples(g, (*outer, steps * step)), (*outer, steps, size)
    options = {"frame_size": size, "frame_step": step, "prefill": prefill}
    y, _ = custom(g, "SignalFramer", [x], [("i16", shape), ("bool", ())], **options)
    missing = 0 if prefill else -(-size // step) - 1
    leave_blank(y, lambda run: np.s_[..., : max(missing - run * steps, 0), :])


def stacker(g, channels, left, right, step):
    y, _ = custom(
        g,
        "SignalStacker",
        [samples(g, (channels,))],
        [("i16", (channels * (left + 1 + right),)), ("bool", ())],
        num_channels=channels,
        stacker_left_context=left,
        stacker_right_context=right,
        stacker_step=step,
    )
    leave_blank(y, lambda run: np.s_[: None if run < right or (run - right) % step else 0])


def delay(g, shape, length):
    custom(g, "SignalDelay", [samples(g, shape)], [("i16", shape)], delay_length=length)


def overlap_add(g, kind, shape, step):
    x = samples(g, shape) if kind == "i16" else g.input(shape, kind)
    result, code = (kind, (*shape[:-2], shape[-2] * step)), getattr(TensorType, NAMES[kind].upper())
    custom(g, "SignalOverlapAdd", [x], [result], T=code, frame_step=step)


_LENGTHS = (120, 4, 6, 8, 10, 16, 18, 50, 256, 400, 512)

# For each function, the arguments of its instances.
CASES = {
    window: [((2, 9), 12), ((480,), 15), ((1,), 0), ((2, 3, 6), 31)],
    auto_scale: [(9,), (1,), (480,), *[(n, (-32768, -900, -40, -3, 0, 7)) for n in (2, 3, 4, 7)]],
    rfft: [(k, n, shape) for n in _LENGTHS for shape in [(2, n - 3), (n,)] for k in NAMES],
    irfft: [(k, n, (2,) if n < 200 else ()) for n in _LENGTHS for k in NAMES],
    energy: [(9, 2, 7), (257, 0, 257), (4, 3, 3)],
    filter_bank: [(12, 3), (257, 40), (8, 1)],
    square_root: [(5, 3), (300, 0), (300, 0, True), (9, 31)],
    subtract_noise: [(5, True, 10), (40, False, 10), (41, True, 0)],
    pcan: [(5, 6), (300, 6), (300, 20), (40, 0)],
    log: [(5, 3, 64), (300, 0, 1600), (300, 0, 2900), (99, 9, 100_000)],
    framer: [
        ((2,), 2, 7, 3, False),
        ((2,), 2, 7, 3, True),
        ((), 1, 480, 160, False),
        ((), 1, 480, 320, True),
        ((2, 2), 3, 4, 4, True),
        ((), 2, 3, 5, False),
        ((3,), 3, 21, 2, False),
    ],
    stacker: [(3, 2, 1, 2), (40, 0, 0, 1), (1, 0, 3, 4), (5, 4, 0, 1), (9, 1, 2, 3)],
    delay: [((2, 5), 7), ((40,), 0), ((2, 2, 9), 4), ((3,), 11), ((20,), 20)],
    overlap_add: [
        (kind, shape, step)
        for shape, step in [((2, 3, 7), 3), ((1, 8), 8), ((2, 9), 1), ((2, 1, 1, 40), 25)]
        for kind in ("i16", "f32")
    ],
}
