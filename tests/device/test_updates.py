"""Model updates on a flash model that obeys NOR's rules, with the power and the line cut."""

import os
from dataclasses import replace

import numpy as np
import pytest

import motevm
from device.boards import sine, table
from motevm import MoteError
from motevm.compiler import link
from motevm.device.remote import Remote

# Of different sizes, so that they end in different sectors. Each multiplies by its key.
IMAGES = {
    factor: link(table(factor, size), "portable") for factor, size in {2: 9, 3: 200, 5: 60}.items()
}
TEARS = 7 + int(os.environ.get("MOTE_TEST_SEEDS", "0")) // 100  # of seven kinds


def answer(board):
    """What the board makes of 1, with whatever model it has. It is sent no image."""
    with Remote(board.port) as remote:
        (image,) = filter(remote.description.holds, IMAGES.values())
        remote.install(image)
        (y,) = remote.run(0, [np.array(1, np.int32)], 0)
        assert IMAGES[int(y)] is image
        return int(y)


def install(board, factor):
    with Remote(board.port) as remote:
        remote.install(IMAGES[factor])


def restart(board):
    """Cut the power as an update is about to touch the flash."""
    board.flash.cut(1, tear=0)
    with Remote(board.port) as remote, pytest.raises(MoteError, match="was reset"):
        remote.update(IMAGES[2])


@pytest.mark.parametrize("tear", range(TEARS))
def test_the_power_may_fail_in_any_erase_or_write(board, tear):
    """Each try starts from the ruins of the last, and gets one operation further."""
    install(board, 5)
    for old, new in [(5, 3), (3, 2), (2, 5)]:
        for operation in range(1, 200):
            board.flash.cut(operation, tear)
            try:
                install(board, new)
            except MoteError as error:
                assert "was reset" in str(error)
            if (got := answer(board)) != old:
                break
        assert got == new
        assert operation > len(IMAGES[new].data) // 32


def test_the_line_may_fail_after_any_number_of_bytes(board):
    install(board, 5)
    old, new = 5, 3
    for budget in range(0, 2 * len(IMAGES[new].data), 13):
        with Remote(board.port) as remote:
            port, left = remote._line._port, budget

            def write(data, write=port.write):
                nonlocal left
                write(data[:left])
                if (left := left - len(data)) < 0:
                    raise OSError("unplugged")

            port.write = write
            try:
                remote.install(IMAGES[new])
            except MoteError as error:
                assert "unplugged" in str(error)
        if (got := answer(board)) != old:
            break
    assert got == new
    assert budget > len(IMAGES[new].data)


def too_much_ram():
    b = motevm.Builder()
    b.output("y", b.input("x", (600,), "int32") + 1)
    return link(b.build(), "portable")


def with_data(data):
    return replace(IMAGES[3], data=data)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (with_data(IMAGES[3].data[:-9] + b"\x55" * 9), "the image is damaged"),
        (with_data(IMAGES[3].data[:-4]), "not a whole"),
        (with_data(b""), "not a whole"),
        (with_data(IMAGES[3].data * 5), "flash did not take"),
        (link(table(3), "arm_dsp"), "another target's kernels"),
        (link(sine(), "portable"), "an instruction that this core leaves out"),
        (too_much_ram(), "arena is too small"),
    ],
    ids=["damaged", "short", "empty", "long", "family", "kernel", "ram"],
)
def test_the_board_itself_refuses_an_image_and_keeps_its_model(board, image, message):
    install(board, 3)  # so that the whole of it lies in the slot that is written
    install(board, 5)
    with Remote(board.port) as remote, pytest.raises(MoteError, match=f"refused.*{message}"):
        remote.update(image)
    assert answer(board) == 5
    restart(board)
    assert answer(board) == 5


def test_flash_that_does_not_take_a_write_is_reported(board):
    install(board, 5)
    board.flash.wear_out()
    with pytest.raises(MoteError, match="flash did not take the image"):
        install(board, 3)
    assert answer(board) == 5


def test_if_the_current_image_decays_the_one_before_it_is_used(board):
    install(board, 5)
    install(board, 3)
    board.flash.damage(IMAGES[3])
    restart(board)
    assert answer(board) == 5
    install(board, 2)
    restart(board)
    assert answer(board) == 2
