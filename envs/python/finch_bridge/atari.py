"""Makes seeded resets of Atari games fast. ALE takes a seed only by loading the ROM, which is slow."""

from __future__ import annotations

import contextlib
import re
import struct
import sys
from typing import Any

import numpy

# The words of a Mersenne Twister, as C++ prints them. In a saved state, the last such run decides sticky actions.
GENERATOR = re.compile(rb"\d+(?: \d+){623}")
LENGTH = struct.Struct("<i")
# Where a saved state holds the length of the emulator's part, which includes the generator.
EMULATOR_LENGTH_AT = 24


def with_seed(state: bytes, seed: int) -> bytes | None:
    """A saved state with its generator freshly seeded, or None if the state has no generator."""
    found = list(GENERATOR.finditer(state))
    if not found:
        return None
    start, end = found[-1].span()
    generator: Any = numpy.random.RandomState(seed % 2**32).get_state()
    words = " ".join(map(str, generator[1].tolist())).encode()
    result = bytearray(state[:start] + words + state[end:])
    for at in (EMULATOR_LENGTH_AT, start - LENGTH.size):
        LENGTH.pack_into(result, at, LENGTH.unpack_from(result, at)[0] + len(result) - len(state))
    return bytes(result)


class GameLoader:
    """Stands in for `AtariEnv.load_game`, and restores the state that loading the ROM would give.

    It really loads the ROM until it has predicted the result to the byte. So a game that draws random numbers while it
    loads, or an ALE that saves in another format, is only slower.
    """

    def __init__(self, env: Any) -> None:
        self.ale, self.load_rom = env.ale, env.load_game
        self.loaded = self.save()
        self.predicts = False

    def save(self) -> bytes:
        return bytes(self.ale.cloneState(include_rng=True).serialize())

    def __call__(self) -> None:
        predicted = with_seed(self.loaded, self.ale.getInt("random_seed"))
        if self.predicts:
            self.ale.restoreState(sys.modules["ale_py"].ALEState(predicted))
            return
        self.load_rom()
        before, self.loaded = self.loaded, self.save()
        self.predicts = predicted == self.loaded != before


def speed_up_resets(env: Any) -> None:
    """Gives an Atari environment a `GameLoader`. A subclass may load its game in another way, and is left alone."""
    if type(env) is getattr(sys.modules.get("ale_py.env"), "AtariEnv", None) and hasattr(env, "load_game"):
        # Older versions of ALE cannot save a state as bytes.
        with contextlib.suppress(AttributeError, TypeError, UnicodeError):
            env.load_game = GameLoader(env)
