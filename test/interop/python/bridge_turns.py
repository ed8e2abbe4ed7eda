"""A PettingZoo module with no parallel form."""

from pettingzoo import AECEnv

env = AECEnv
