"""Answers Node's calls, one message for each of its messages."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import signal
from typing import Any, BinaryIO

from . import wire
from .confinement import check_module
from .errors import BridgeError, describe
from .lifetime import exit_with_parent

# The methods that Node may call, numbered as `Method` in child.ts.
STEP, RESET, OPEN, CLOSE, ROWS, SCORE, RENDER = range(7)
# For each kind: the package to import first, so that an error names it if it is missing; then our module and factory.
KINDS = {
    "gymnasium": ("gymnasium", ".environments", "GymnasiumEnv"),
    "pettingzoo": ("pettingzoo", ".turns", "open_pettingzoo"),
    "reasoning": ("reasoning_gym", ".reasoning", "Task"),
}


def open_channel() -> tuple[BinaryIO, BinaryIO]:
    """Moves the pipes to Node off descriptors 0 and 1, which other code, even in C, may read and print to."""
    channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return channel


def call(objects: dict[int, Any], object_id: int, method: int, argument: Any) -> Any:
    if method == STEP:
        return objects[object_id].step(argument)
    if method == RESET:
        return objects[object_id].reset(argument)
    if method == OPEN:
        package, module, name = KINDS[argument.pop("kind")]
        importlib.invalidate_caches()
        importlib.import_module(package)
        if "check" in argument:
            check_module(**argument.pop("check"))
        objects[object_id] = getattr(importlib.import_module(module, __package__), name)(**argument)
        return objects[object_id].description
    if method == ROWS:
        return objects[object_id].rows(argument)
    if method == SCORE:
        return objects[object_id].score(*argument)
    if method == RENDER:
        return objects[object_id].render()
    if object_id in objects:
        objects.pop(object_id).close()
    return None


def answer(objects: dict[int, Any], request: bytes) -> bytearray:
    reply, at = wire.start_message(), 0
    while at < len(request):
        object_id, method = wire.HEADER.unpack_from(request, at)
        argument, at = wire.read_value(request, at + wire.HEADER.size)
        mark = len(reply)
        try:
            # Each result is encoded at once, since environments may reuse the arrays that they return.
            wire.write_value(reply, call(objects, object_id, method, argument))
            # The margin is for the errors of the calls that follow.
            if len(reply) > wire.MAX_BYTES - (1 << 24):
                raise BridgeError("Python's answer is too large for the limit of 1 GiB per message. Lower numEnvs")
        except (Exception, SystemExit) as error:
            del reply[mark:]
            wire.write_error(reply, describe(error))
    return reply


def serve(parent_socket: int | None) -> None:
    # Ctrl-C is Node's to handle: it may have a run to save first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent_socket is not None:
        exit_with_parent(parent_socket)
    requests, replies = open_channel()
    faulthandler.enable()
    objects: dict[int, Any] = {}
    with contextlib.suppress(ConnectionError), replies:
        replies.write(wire.HANDSHAKE)
        replies.flush()
        while (request := wire.receive(requests)) is not None:
            wire.send(replies, answer(objects, request))
    for left in objects.values():
        with contextlib.suppress(Exception):
            left.close()
