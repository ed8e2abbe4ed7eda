"""The format of messages, which wire.ts describes."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Mapping
from numbers import Real
from struct import Struct
from typing import Any, BinaryIO

HANDSHAKE = b"\0finch bridge 1\0"
MAX_BYTES = 1 << 30
CHECK = 0x464E4348
# The same limit as in wire.ts.
MAX_DEPTH = 32

NULL, FALSE, TRUE, INT, FLOAT, TEXT, LIST, RECORD, ERROR, UINT8, INT32, FLOAT32, FLOAT64 = range(13)
HEADER, SIZED, AS_INT, AS_FLOAT = Struct("<II"), Struct("<BI"), Struct("<Bi"), Struct("<Bd")
TYPECODES = {INT32: "i", FLOAT32: "f", FLOAT64: "d"}
# The tag and dtype to send, by NumPy's type character. Other numbers are sent as float64.
ARRAYS = {"B": (UINT8, "u1"), "?": (UINT8, "u1"), "f": (FLOAT32, "<f4"), "e": (FLOAT32, "<f4")}
ARRAYS.update(dict.fromkeys("bhHi", (INT32, "<i4")))


def write_sized(out: bytearray, tag: int, data: bytes) -> None:
    out += SIZED.pack(tag, len(data))
    out += data


def write_error(out: bytearray, message: str) -> None:
    write_sized(out, ERROR, message.encode(errors="replace"))


def write_value(out: bytearray, value: Any, parents: tuple[int, ...] = ()) -> bool:
    """Appends a value. Returns False for what is not plain data, which is left out of a dict, and null in a list."""
    kind = type(value)
    if kind is bool:
        out.append(value + FALSE)
    elif kind is float:
        out += AS_FLOAT.pack(FLOAT, value)
    elif value is None:
        out.append(NULL)
    elif kind is int:
        if value.bit_length() > 1023:
            return False
        out += AS_INT.pack(INT, value) if value.bit_length() < 32 else AS_FLOAT.pack(FLOAT, value)
    elif id(value) in parents or len(parents) >= MAX_DEPTH:
        return False
    elif isinstance(value, (list, tuple)):
        out += SIZED.pack(LIST, len(value))
        parents += (id(value),)
        for item in value:
            # None and False make up most of a step's result, and a call for each would cost more than the work.
            if item is None or item is False:
                out.append(NULL if item is None else FALSE)
            elif not write_value(out, item, parents):
                out.append(NULL)
    # NumPy is not imported here, so that a Python without it can still say what to install.
    elif (numpy := sys.modules.get("numpy")) and isinstance(value, (numpy.ndarray, numpy.generic)):
        if value.ndim == 0 or value.dtype.kind not in "biuf":
            return write_value(out, value.tolist(), (*parents, id(value)))
        tag, dtype = ARRAYS.get(value.dtype.char, (FLOAT64, "<f8"))
        write_sized(out, tag, value.astype(dtype, copy=False).tobytes())
    elif isinstance(value, str):
        write_sized(out, TEXT, value.encode(errors="replace"))
    elif isinstance(value, Mapping):
        start, count = len(out), 0
        out += SIZED.pack(RECORD, 0)
        for key, item in value.items():
            mark = len(out)
            write_sized(out, TEXT, str(key).encode(errors="replace"))
            if write_value(out, item, (*parents, id(value))):
                count += 1
            else:
                del out[mark:]
        SIZED.pack_into(out, start, RECORD, count)
    elif isinstance(value, bytes):
        write_sized(out, UINT8, value)
    elif isinstance(value, Real):
        out += AS_FLOAT.pack(FLOAT, float(value))
    else:
        return False
    return True


def read_value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at `at`, and where the next starts. A typed array becomes a list."""
    tag = data[at]
    if tag == INT:
        return AS_INT.unpack_from(data, at)[1], at + 5
    if tag == FLOAT:
        number = AS_FLOAT.unpack_from(data, at)[1]
        return int(number) if number.is_integer() and 0 < abs(number) <= 2**53 else number, at + 9
    if tag <= TRUE:
        return (None, False, True)[tag], at + 1
    size = SIZED.unpack_from(data, at)[1]
    at += 5
    if tag in (LIST, RECORD):
        items = []
        for _ in range(size if tag == LIST else 2 * size):
            item, at = read_value(data, at)
            items.append(item)
        return items if tag == LIST else dict(zip(items[::2], items[1::2])), at
    body = data[at : at + size]
    return body.decode() if tag == TEXT else array(TYPECODES.get(tag, "B"), body).tolist(), at + size


def receive(channel: BinaryIO) -> bytes | None:
    """The body of the next message, or None once Node has gone."""
    header = channel.read(HEADER.size)
    if len(header) < HEADER.size:
        return None
    size, check = HEADER.unpack(header)
    if size ^ CHECK != check or size > MAX_BYTES:
        raise ValueError("a message from Node is damaged")
    body = channel.read(size)
    return body if len(body) == size else None


def start_message() -> bytearray:
    return bytearray(HEADER.size)


def send(channel: BinaryIO, message: bytearray) -> None:
    size = len(message) - HEADER.size
    HEADER.pack_into(message, 0, size, size ^ CHECK)
    channel.write(message)
    channel.flush()
