"""Writes datasets with Minari and h5py, and reads Minari datasets back as flat transitions.

Usage: datasets_reference.py write FOLDER, or datasets_reference.py read ID... Both print JSON.
Minari's store is the folder that MINARI_DATASETS_PATH names.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import minari  # type: ignore[import-untyped]
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer  # type: ignore[import-untyped]
from numpy.typing import NDArray

Space = spaces.Space[Any]

NESTED = spaces.Dict(
    # A list of pairs keeps this order, which is not Finch's.
    [
        ("zone", spaces.Discrete(5, start=-2)),
        ("pair", spaces.Tuple([spaces.MultiBinary(3), spaces.Box(-np.inf, np.inf, (2, 3), np.float64)])),
        ("Infinity", spaces.MultiDiscrete([3, 4], start=[1, 0])),
    ]
)
# With more than ten parts, the order of their names is not their own.
LONG = spaces.Tuple([spaces.Discrete(n) for n in range(2, 14)])
IMAGE = spaces.Box(0, 255, (32, 32), np.uint8)
CASES: dict[str, tuple[Space, Space]] = {
    "box": (spaces.Box(-1, 1, (3,)), spaces.Box(-2, 2, (1,))),
    "nested": (NESTED, spaces.Discrete(4)),
    "long": (LONG, spaces.MultiDiscrete([2, 3])),
    "discrete": (spaces.Discrete(7), spaces.Discrete(3, start=1)),
    "image": (IMAGE, spaces.MultiBinary(2)),
    "camera": (
        spaces.Dict(seen=spaces.Tuple([spaces.Box(0, 255, (33, 35, 3), np.uint8)]), speed=spaces.Box(0, 1, (2,))),
        spaces.Discrete(2),
    ),
    # In HDF5, JPEG files of one length are stored as a plain array.
    "still": (IMAGE, spaces.Discrete(2)),
}


def sample(space: Space, rows: int) -> Any:  # noqa: ANN401
    if isinstance(space, spaces.Dict):
        return {key: sample(part, rows) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(sample(part, rows) for part in space.spaces)
    return np.stack([space.sample() for _ in range(rows)])


def flatten(space: Space, values: Any) -> NDArray[np.float32]:  # noqa: ANN401
    if isinstance(space, spaces.Dict):
        return np.hstack([flatten(space[key], values[key]) for key in sorted(space.spaces)])
    if isinstance(space, spaces.Tuple):
        return np.hstack([flatten(part, value) for part, value in zip(space.spaces, values, strict=True)])
    assert values.shape[1:] == space.shape, (values.shape, space)
    return np.asarray(values - getattr(space, "start", 0), np.float32).reshape(len(values), -1)


def read(dataset_id: str) -> dict[str, Any]:
    dataset = minari.load_dataset(dataset_id)
    columns: dict[str, list[float]] = {}
    in_space = True
    for episode in dataset.iterate_episodes():
        observations = flatten(dataset.observation_space, episode.observations)
        found = {
            "observations": observations[:-1],
            "nextObservations": observations[1:],
            "actions": flatten(dataset.action_space, episode.actions),
            "rewards": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
        }
        if episode.infos and "action_mask" in episode.infos:
            masks = episode.infos["action_mask"]
            found |= {"actionMasks": masks[:-1], "nextActionMasks": masks[1:]}
        for key, values in found.items():
            columns.setdefault(key, []).extend(np.asarray(values, np.float32).ravel().tolist())
        in_space &= all(action in dataset.action_space for action in episode.actions)
    return {
        "data": {"size": int(dataset.total_steps), "episodes": dataset.spec.total_episodes, **columns},
        "spaces": [repr(dataset.observation_space), repr(dataset.action_space)],
        "actionsInSpace": in_space,
        "seeds": [row.get("seed") for row in dataset.storage.get_episode_metadata(range(dataset.total_episodes))],
    }


def write_minari(name: str, data_format: str, jpeg: bool = False) -> str:
    observation_space, action_space = CASES[name]
    observation_space.seed(1)
    action_space.seed(2)
    random = np.random.default_rng(3)
    episodes = []
    # Twelve, so that episode 10 would sort before episode 2.
    for index in range(12):
        steps = 1 + index % 4
        actions = sample(action_space, steps)
        masks = random.integers(0, 2, (steps + 1, 4), np.int8)
        if name == "nested":
            masks[np.arange(steps + 1), [*actions, 0]] = 1
        observations = sample(observation_space, steps + 1)
        if name == "still":
            observations[1:] = observations[0]
        last = [False] * (steps - 1)
        episodes.append(
            EpisodeBuffer(
                observations=observations,
                actions=actions,
                rewards=random.normal(size=steps).tolist(),
                terminations=[*last, index % 3 == 0],
                truncations=[*last, index % 3 != 0],
                infos={"action_mask": masks} if name == "nested" else {},
            )
        )
    dataset_id = f"{data_format}/{name}-v{int(jpeg)}"
    minari.create_dataset_from_buffers(
        dataset_id,
        episodes,
        observation_space=observation_space,
        action_space=action_space,
        data_format=data_format,
        jpeg_encoding=jpeg,
    )
    return dataset_id


def write_h5py(folder: Path) -> dict[str, Any]:
    """The same transitions in several encodings: two episodes, of which the first terminates."""
    random = np.random.default_rng(4)
    states = random.normal(size=(9, 2, 2))
    columns: dict[str, NDArray[Any]] = {
        "observations": states[[0, 1, 2, 4, 5, 6, 7]],
        "next_observations": states[[1, 2, 3, 5, 6, 7, 8]],
        "actions": random.integers(0, 300, 7),
        "rewards": random.normal(size=(7, 1)),
        "terminals": np.arange(7) == 2,
        "timeouts": np.arange(7) == 6,
    }
    encodings: dict[str, dict[str, Any]] = {
        "plain": {},
        "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
        "lzf": {"compression": "lzf"},
        "big-endian": {},
        "float16": {},
    }
    for name, options in encodings.items():
        with h5py.File(folder / f"{name}.h5", "w", userblock_size=1024 if name == "plain" else None) as file:
            for key, values in columns.items():
                dtype = values.dtype.newbyteorder(">" if name == "big-endian" else "=")
                half = name == "float16" and key == "observations"
                file.create_dataset(key, data=values.astype(np.float16 if half else dtype), **options)
            file["infos/qpos"] = np.zeros(3)
            file["metadata/algorithm"] = "SAC"
    with h5py.File(folder / "d3rlpy2.h5", "w") as file:
        file["columns"] = ["observations", "actions", "rewards", "terminated"]
        file["num_episodes"] = 2
        file["version"] = "2.1"
        # A truncated episode keeps its last observation in a row of its own.
        for index, (seen, rows) in enumerate([(slice(0, 3), [0, 1, 2]), (slice(4, 9), [3, 4, 5, 6, 0])]):
            file[f"observations_{index}"] = states[seen]
            file[f"actions_{index}"] = columns["actions"][rows, None]
            file[f"rewards_{index}"] = columns["rewards"][rows]
            file[f"terminated_{index}"] = index == 0
    names = {"next_observations": "nextObservations", "terminals": "terminated", "timeouts": "truncated"}
    flat = {names.get(key, key): values.astype(np.float32).ravel().tolist() for key, values in columns.items()}
    return {"size": 7, "episodes": 2, **flat}


def main() -> None:
    # Minari warns about each optional entry of the metadata.
    warnings.simplefilter("ignore", UserWarning)
    command, *arguments = sys.argv[1:]
    if command == "read":
        json.dump([read(dataset_id) for dataset_id in arguments], sys.stdout)
        return
    formats = ("hdf5", "parquet", "arrow")
    ids = [write_minari(name, form) for name in ("box", "nested", "long", "discrete", "image") for form in formats]
    ids += [write_minari(name, form, jpeg=True) for name in ("image", "camera", "still") for form in formats]
    json.dump({"h5py": write_h5py(Path(arguments[0])), **{key: read(key)["data"] for key in ids}}, sys.stdout)


if __name__ == "__main__":
    main()
