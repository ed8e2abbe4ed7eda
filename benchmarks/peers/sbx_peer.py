"""SBX, the JAX port of Stable-Baselines3."""

from typing import Any

from flax.linen import relu
from sb3_peer import off_policy_rate, sac_model
from sbx import SAC

WARM_UP_STEPS = 20


def sac(settings: dict[str, Any]) -> float:
    """Training steps per second, with compilation left out."""
    model = sac_model(SAC, settings, {"activation_fn": relu})
    # Compiled code belongs to one model, so the model that is timed is the one to warm up.
    model.learn(settings["learningDelay"] + WARM_UP_STEPS)
    model.replay_buffer.reset()
    return off_policy_rate(model, settings)
