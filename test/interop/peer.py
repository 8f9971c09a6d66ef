"""NumPy and Python's safetensors as peers. Each prints [[name, [dtype, shape, hex of its row-major bytes]], ...].

    peer.py write <folder>   writes arrays in every form that NumPy has, as .npy files and in two archives
    peer.py read <file>      reads a .npy, a .npz or a sharded index
"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


def write(folder):
    rng = np.random.default_rng(1)
    arrays = {}
    for dtype in DTYPES:
        for ends, order in [("<", "C"), ("<", "F"), (">", "C"), (">", "F")]:
            for shape in [(), (5,), (0, 3), (2, 3, 4)]:
                values = np.asarray(rng.uniform(0, 100, shape)).astype(np.dtype(dtype).newbyteorder(ends), order=order)
                arrays[f"é{len(arrays)}"] = values
    for index, (name, array) in enumerate(arrays.items()):
        with open(folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
    np.savez(folder / "plain.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    return arrays


def read(path):
    if path.suffix == ".npy":
        return {"x": np.load(path)}
    if path.suffix == ".npz":
        return np.load(path)
    shards = json.loads(path.read_text())["weight_map"]
    return {name: load_file(path.parent / shard)[name] for name, shard in shards.items()}


def describe(array):
    return [array.dtype.name, array.shape, array.astype(array.dtype.newbyteorder("<")).tobytes().hex()]


arrays = {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
print(json.dumps([[name, describe(array)] for name, array in arrays.items()]))
