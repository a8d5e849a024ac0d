"""The keyword spotter goes from samples to label as one program."""

import runpy

import numpy as np
import pytest
import soundfile
from flatbuffers import flexbuffers

import motevm
from externs.audio import RATE, invoke, micro_interpreter, recording
from support import CORPUS, ROOT, TARGETS, assert_same, needs_corpus, run_all

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "audio" / "spot_keyword.py"))


def tone_models():
    """A front end that marks the loudest of four bands, and a classifier that counts the marks."""
    b = motevm.Builder()
    frame = b.input("frame", (1, 480), "int16")
    spectrum = b.extern("SignalRfft", frame, options=flexbuffers.Dumps({"fft_length": 512}))
    bands = b.reduce("max", b.unary("abs", spectrum[0, :512]).reshape(4, 128), axis=1)
    b.output("features", (bands == b.reduce("max", bands, axis=0)).astype("int8"))
    c = motevm.Builder()
    marks = c.input("features", (1, 49 * 4), "int8").reshape(1, 49, 4)
    c.output("scores", c.reduce("sum", marks, axis=1))
    return b.build(), c.build()


@pytest.mark.parametrize("target", ["emulator", *TARGETS])
def test_it_names_each_second_of_a_sound(tmp_path, capsys, target):
    paths = [str(tmp_path / name) for name in ("front.mote", "classifier.mote", "tones.wav")]
    for program, path in zip(tone_models(), paths, strict=False):
        motevm.save(program, path)
    pitch = np.repeat([5000, 7000], RATE)
    soundfile.write(paths[2], np.sin(2 * np.pi * pitch * np.arange(2 * RATE) / RATE) / 2, RATE)
    EXAMPLE["main"](*paths, target)
    assert capsys.readouterr().out.splitlines()[1:] == ["second 1: yes", "second 2: no"]


@needs_corpus
@pytest.mark.parametrize("target", TARGETS)
def test_with_micro_speech_it_gives_the_scores_of_tflite_micro(target):
    names = ("audio_preprocessor_int8", "micro_speech_quantized")
    paths = [CORPUS / "public" / f"{name}.tflite" for name in names]
    front_end, classifier = map(micro_interpreter, paths)
    sound = recording()
    frames = np.lib.stride_tricks.sliding_window_view(sound, 480)[::320, None]
    features = np.array([invoke(front_end, frame) for frame in frames])
    pictures = [features[end - 49 : end].reshape(1, -1) for end in range(49, len(frames) + 1)]
    expected = np.array([invoke(classifier, picture)[0] for picture in pictures])
    assert len(np.unique(expected, axis=0)) > 20

    program = EXAMPLE["build"](*map(motevm.load, paths))
    results = run_all(program, sound.reshape(-1, 1, 320), target)[49:]
    assert_same([result["scores"] for result in results], expected)
    assert [result["label"] for result in results] == list(expected.argmax(axis=1))
