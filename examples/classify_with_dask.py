"""Classifies a folder of photos on a Dask cluster, and prints each one's class.

    pip install tegula pillow "dask[distributed]"
    python classify_with_dask.py MODEL FOLDER [--scheduler ADDRESS]

The model is an image classifier that takes uint8 [1, height, width, 3].
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client
from PIL import Image, ImageOps

import tegula


def classify(path: Path, model: tegula.Model) -> int:
    _, height, width, _ = model.inputs[0].shape
    with Image.open(path) as photo:
        pixels = ImageOps.exif_transpose(photo).convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    return int(model.run(np.asarray(pixels)[None])[0].argmax())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", help="a cluster whose workers see the folder (default: two local processes)")
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.resolve().iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))

    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local) as client:
        # The model is pickled and loaded once on each worker. Dask supplies the threads.
        model = client.scatter(tegula.Model(arguments.model, threads=1), broadcast=True, hash=False)
        for path, index in zip(paths, client.gather(client.map(classify, paths, model=model)), strict=True):
            print(f"{path.name}\t{index}")


if __name__ == "__main__":
    main()
