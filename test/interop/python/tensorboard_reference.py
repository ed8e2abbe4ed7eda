"""Follows a folder as a running TensorBoard does: for each line of input, prints all that it then holds."""

import json
import sys

from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

events = EventAccumulator(sys.argv[1], tensor_size_guidance={"scalars": 0})
for _ in sys.stdin:
    events.Reload()
    series = {
        tag: {
            "plugin": events.SummaryMetadata(tag).plugin_data.plugin_name,
            "steps": [event.step for event in events.Tensors(tag)],
            "values": [str(make_ndarray(event.tensor_proto).item()) for event in events.Tensors(tag)],
        }
        for tag in events.Tags()["tensors"]
    }
    print(json.dumps(series), flush=True)
