"""Logs the rows of a request with the official client, to the local server that WANDB_BASE_URL names."""

import json
import os
import sys

import wandb

server = os.environ["WANDB_BASE_URL"]
assert server.startswith("http://127.0.0.1:") and os.environ["WANDB_ERROR_REPORTING"] == "false"

for session in json.loads(sys.argv[1]):
    # Nothing about the machine is gathered, and nothing but the local server is asked.
    settings = wandb.Settings(
        console="off",
        silent=True,
        disable_git=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        x_stats_coreweave_metadata_base_url=server,
    )
    with wandb.init(**session["init"], settings=settings) as run:
        for line in session["lines"]:
            row = json.loads(line)
            values = {name: value for name, value in row.items() if not name.startswith("_")}
            run.log(values, step=row["_step"], commit=True)
        run.summary.update(session["summary"])
