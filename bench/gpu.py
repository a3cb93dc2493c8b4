"""Times the OpenCL back end beside PyTorch with cuDNN, on an NVIDIA GPU.

    python tools/export_large_models.py FOLDER mobilenet_v2_int8.onnx mobilenet_v2_f16.onnx resnet50_int8.onnx
    python bench/gpu.py build/release/bench/bench_opencl FOLDER

PyTorch runs the same architectures in f16 and channels last, with batch norm folded, as a CUDA graph. Both sides keep
their data on the device, and the host waits for each run.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import median_seconds, ratio

CASES = [
    ("mobilenet_v2_int8.onnx", "mobilenet_v2"),
    ("mobilenet_v2_f16.onnx", "mobilenet_v2"),
    ("resnet50_int8.onnx", "resnet50"),
]
BATCHES = [1, 64]
SECONDS = 0.15


def measure(program: Path, *arguments: object) -> list[dict[str, Any]]:
    output = subprocess.run([program, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def pytorch_call(architecture: str, batch: int) -> Callable[[], None]:
    import torch
    import torchvision
    from torch.fx.experimental.optimization import fuse

    torch.backends.cudnn.benchmark = True
    network = fuse(torchvision.models.get_model(architecture).eval())
    network = network.to("cuda", torch.half, memory_format=torch.channels_last).requires_grad_(False)
    images = torch.randn(batch, 3, 224, 224).to("cuda", torch.half, memory_format=torch.channels_last)
    for _ in range(3):
        network(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        network(images)

    # The graph does not keep alive what it reads.
    def call(_: object = (network, images)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return call


def compare_models(program: Path, folder: Path, rounds: int) -> None:
    print("| Model | Batch | Launches | Tegula, ms | PyTorch, ms | Ratio | Host to host, ms | First answer, ms |")
    print("|---|---|---|---|---|---|---|---|")
    for name, architecture in CASES:
        for batch in BATCHES:
            peer = pytorch_call(architecture, batch)
            measure(program, folder / name, batch)  # fills the cache
            runs, theirs = [], []
            for _ in range(rounds):
                runs += measure(program, folder / name, batch)
                theirs.append(median_seconds(peer, SECONDS))
            ours = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            print(
                f"| `{name}` | {batch} | {ours['launches']:.0f} | {ours['on_device'] * 1e3:.3f} "
                f"| {statistics.median(theirs) * 1e3:.3f} | {ratio(theirs, [run['on_device'] for run in runs]):.2f} "
                f"| {ours['host_to_host'] * 1e3:.2f} | {ours['first_answer'] * 1e3:.0f} |",
                flush=True,
            )


def compare_operators(program: Path) -> None:
    rows = measure(program, "operators")
    forms = dict.fromkeys(f"{row['type']} × {row['channels']}" for row in rows)
    print(f"\nShare of the device's copy rate, {statistics.median(row['copy_rate'] for row in rows) / 1e9:.0f} GB/s\n")
    print(f"| Operator | {' | '.join(forms)} |\n|---|{'---|' * len(forms)}")
    for operator in dict.fromkeys(row["operator"] for row in rows):
        shares = [f"{row['rate'] / row['copy_rate']:.0%}" for row in rows if row["operator"] == operator]
        print(f"| {operator} | {' | '.join(shares)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the built bench_opencl")
    parser.add_argument("folder", type=Path, help="of the exported models")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    compare_models(arguments.program, arguments.folder, arguments.rounds)
    compare_operators(arguments.program)


if __name__ == "__main__":
    main()
