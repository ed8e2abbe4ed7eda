"""Checks exported models, and runs each on batches of inputs, using only what docs/export.md says of them."""

import json
import sys

import numpy as np
import onnx
import onnxruntime


def play(session: onnxruntime.InferenceSession, steps: list[list[dict]]) -> list[dict]:
    """The actions of each step, by output name. Each row of a step belongs to an episode of its own."""
    shapes = {port.name: port.shape[1:] for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    rows = len(steps[0])
    carried = {"memory": np.zeros([rows, *shapes.pop("memory")], np.float32)} if "memory" in shapes else {}
    actions = []
    for step in steps:
        feed = {
            name: np.array([row[name] for row in step], np.float32).reshape([rows, *shape])
            for name, shape in shapes.items()
        }
        outputs = dict(zip(names, session.run(None, feed | carried), strict=True))
        if carried:
            carried["memory"] = outputs.pop("next_memory")
        actions.append({name: value.tolist() for name, value in outputs.items()})
    return actions


def run(path: str, steps: list[list[dict]]) -> dict:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return {
        "ports": [[port.name, port.type, port.shape] for port in session.get_inputs() + session.get_outputs()],
        "metadata": session.get_modelmeta().custom_metadata_map,
        "batched": play(session, steps),
        "alone": play(session, [step[:1] for step in steps]),
    }


def attempt(request: dict) -> dict:
    try:
        return run(**request)
    except Exception as error:
        return {"error": str(error)}


json.dump({name: attempt(request) for name, request in json.load(sys.stdin).items()}, sys.stdout)
