import struct
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from samples import box_and_wall, compressed, encode, image

from dcnlar_ros import InputError
from dcnlar_ros.messages.encodings import decode_colour, decode_depth

DEPTH, RGB, _ = box_and_wall()


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4")])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("padding", [0, 3])
def test_depth_honours_step_and_byte_order(encoding, dtype, order, padding):
    rows = np.pad(DEPTH.astype(order + dtype).view(np.uint8), ((0, 0), (0, padding)))
    message = replace(image(DEPTH, encoding), step=rows.shape[1], is_bigendian=order == ">", data=rows.tobytes())
    assert decode_depth(message).dtype == dtype
    np.testing.assert_array_equal(decode_depth(message), DEPTH)


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [
        ("rgb8", [0, 1, 2]),
        ("bgr8", [2, 1, 0]),
        ("rgba8", [0, 1, 2, 0]),
        ("bgra8", [2, 1, 0, 1]),
        ("mono8", [1]),
        ("8UC3", [2, 1, 0]),
    ],
)
def test_colour_comes_out_as_rgb(encoding, channels):
    expected = RGB[..., [1, 1, 1]] if encoding == "mono8" else RGB
    np.testing.assert_array_equal(decode_colour(image(RGB[..., channels], encoding)), expected)


def test_compressed_colour_and_depth():
    np.testing.assert_array_equal(decode_colour(compressed(encode(".png", RGB[..., ::-1]), "rgb8; png")), RGB)
    png, junk = encode(".png", DEPTH), b"\xff" * 12
    for data, form in [
        (png, "16UC1; png compressed "),
        (junk + png, "16UC1; compressedDepth"),
        (junk + png, "16UC1"),
        (png, "png"),
    ]:
        np.testing.assert_array_equal(decode_depth(compressed(data, form)), DEPTH)


@pytest.mark.parametrize(
    "message",
    [
        image(DEPTH, "16UC1"),
        image(DEPTH.astype("f4"), "32FC1"),
        compressed(encode(".png", DEPTH), "png"),
        compressed(bytes(12) + encode(".png", DEPTH), "16UC1; compressedDepth"),
    ],
)
def test_depth_on_the_colour_input_is_called_that(message):
    with pytest.raises(InputError, match="holds depth"):
        decode_colour(message)


def test_float_depth_travels_as_inverse_depth():
    a, b = 10100, 1 - 10100 / 10
    values = np.array([[0, a / 2 + b, a / 0.5 + b]], np.uint16)
    message = compressed(struct.pack("<iff", 0, a, b) + encode(".png", values), "32FC1; compressedDepth png")
    np.testing.assert_array_equal(decode_depth(message), np.array([[np.nan, 2, 0.5]], "f4"))


def rvl(depth):
    numbers, last = [0] if depth.flat[0] else [], 0
    for has_readings, run in groupby(depth.ravel().tolist(), bool):
        run = list(run)
        numbers.append(len(run))
        for value in run if has_readings else ():
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    nibbles = ""
    for number in numbers + [0] * (not depth.flat[-1]):
        digits = [int(digit) for digit in reversed(f"{number:o}")]
        nibbles += "".join(f"{digit + 8:x}" for digit in digits[:-1]) + str(digits[-1])
    words = bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8))
    return bytes(12) + struct.pack("<II", *depth.shape[::-1]) + np.frombuffer(words, ">u4").astype("<u4").tobytes()


@given(
    arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.just(0) | st.integers(0, 65535))
)
def test_rvl(depth):
    np.testing.assert_array_equal(decode_depth(compressed(rvl(depth), "16UC1; compressedDepth rvl")), depth)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(RGB, "rgb8"), "encoding 'rgb8'"),
        (replace(image(DEPTH, "16UC1"), data=bytes(100)), "truncated"),
        (replace(image(DEPTH, "16UC1"), step=64), "step of 64"),
        (replace(image(DEPTH, "16UC1"), width=2**31), "8192"),
        (compressed(encode(".jpg", RGB[..., 0]), "16UC1; jpeg compressed mono8"), "JPEG"),
        (compressed(bytes(12) + encode(".png", DEPTH)[:60], "16UC1; compressedDepth"), "damaged"),
        (compressed(encode(".png", np.zeros((1, 9000), "u2")), "16UC1; png compressed"), "8192"),
        (compressed(b"", "16UC1; compressedDepth"), "truncated"),
        (compressed(rvl(DEPTH)[:-40], "16UC1; compressedDepth rvl"), "truncated"),
        (compressed(bytes(12) + b"\xff" * 8, "16UC1; compressedDepth rvl"), "8192"),
    ],
)
def test_unusable_depth_is_explained(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_depth(message)
