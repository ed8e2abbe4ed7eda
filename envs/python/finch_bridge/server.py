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
from .errors import Refused, describe
from .lifetime import end_with

# In the order of `Method` in child.ts.
STEP, RESET, OPEN, CLOSE, ROWS, SCORE, RENDER = range(7)
# The package to import first, so that it is the one named when nothing is installed; then our module and class.
KINDS = {
    "gymnasium": ("gymnasium", ".environments", "Single"),
    "pettingzoo": ("pettingzoo", ".environments", "Parallel"),
    "reasoning": ("reasoning_gym", ".reasoning", "Task"),
}


def take_channel() -> tuple[BinaryIO, BinaryIO]:
    """Moves the channel off descriptors 0 and 1, where C code too may read and print."""
    channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return channel


def call(objects: dict[int, Any], target: int, method: int, argument: Any) -> Any:
    if method == STEP:
        return objects[target].step(argument)
    if method == RESET:
        return objects[target].reset(argument)
    if method == OPEN:
        package, module, name = KINDS[argument.pop("kind")]
        importlib.invalidate_caches()
        importlib.import_module(package)
        if "check" in argument:
            check_module(**argument.pop("check"))
        objects[target] = getattr(importlib.import_module(module, __package__), name)(**argument)
        return objects[target].description
    if method == ROWS:
        return objects[target].rows(argument)
    if method == SCORE:
        return objects[target].score(*argument)
    if method == RENDER:
        return objects[target].render()
    if target in objects:
        objects.pop(target).close()
    return None


def answer(objects: dict[int, Any], request: bytes) -> bytearray:
    reply, at = wire.start_message(), 0
    while at < len(request):
        target, method = wire.HEADER.unpack_from(request, at)
        argument, at = wire.take(request, at + wire.HEADER.size)
        mark = len(reply)
        try:
            # Written at once, since environments may share the arrays that they return.
            wire.put(reply, call(objects, target, method, argument))
            # The margin is for the errors of the calls that follow.
            if len(reply) > wire.MAX_BYTES - (1 << 24):
                raise Refused("Python's answer is too large for the limit of 1 GiB per message. Lower numEnvs")
        except (Exception, SystemExit) as error:
            del reply[mark:]
            wire.put_error(reply, describe(error))
    return reply


def serve(lifeline: int | None) -> None:
    # Ctrl-C is Node's to handle: it may have a run to save first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if lifeline is not None:
        end_with(lifeline)
    requests, replies = take_channel()
    faulthandler.enable()
    objects: dict[int, Any] = {}
    with contextlib.suppress(ConnectionError), replies:
        replies.write(wire.GREETING)
        replies.flush()
        while (request := wire.receive(requests)) is not None:
            wire.send(replies, answer(objects, request))
    for left in objects.values():
        with contextlib.suppress(Exception):
            left.close()
