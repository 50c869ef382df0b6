"""Times the `gemm` and `attention` examples beside cuBLAS and PyTorch's fused attention, on an NVIDIA GPU.

Usage: matrices.py DIRECTORY, where the examples' release binaries are.
"""

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

PRODUCTS = [(4096, 4096, 4096), (4000, 3000, 1000), (8192, 8192, 8192), (1024, 1024, 1024), (4001, 3001, 1001)]
ATTENTIONS = [(64, 4096), (256, 1000)]
WIDTH = 64


def ours(binary: Path, **options: int) -> float:
    """Milliseconds, from an example that has checked its result."""
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    environment = os.environ | {"KERNEL_DEVICE": "cuda"}
    text = subprocess.run([binary, *words], env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(re.findall(r"([\d.]+) ms", text)[-1])


def theirs(work: Callable[[], object]) -> float:
    """Milliseconds, by the examples' method: the median of seven batches of about 5 ms."""

    def batch(count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(count):
            work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / count

    batch(1)
    count = max(1, min(100, int(5 / batch(1))))
    return statistics.median(batch(count) for _ in range(7))


def halves(*shape: int) -> torch.Tensor:
    return (2 * torch.rand(*shape, device="cuda") - 1).half()


def row(name: str, operations: int, own: float, peer: str, other: float) -> None:
    rates = f"{operations / own / 1e9:.0f} | {peer} | {operations / other / 1e9:.0f}"
    print(f"| {name} | {rates} | {other / own:.0%} |", flush=True)


def main() -> None:
    examples = Path(sys.argv[1]).resolve()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Work | Ours, TFLOP/s | Peer | Its TFLOP/s | Ours to its |\n|---|---|---|---|---|")
    for m, n, k in PRODUCTS:
        own = ours(examples / "gemm", m=m, n=n, k=k)
        other = theirs(partial(torch.mm, halves(m, k), halves(k, n), out_dtype=torch.float32))
        row(f"`gemm` {m} × {n} × {k}", 2 * m * n * k, own, "cuBLAS", other)
    for heads, length in ATTENTIONS:
        own = ours(examples / "attention", heads=heads, length=length)
        tensors = [halves(1, heads, length, WIDTH) for _ in range(3)]
        for peer, backend in [("flash", SDPBackend.FLASH_ATTENTION), ("cuDNN", SDPBackend.CUDNN_ATTENTION)]:
            with sdpa_kernel(backend):
                other = theirs(partial(torch.nn.functional.scaled_dot_product_attention, *tensors))
            name = f"`attention` {heads} × {length} × {WIDTH}"
            row(name, 4 * heads * length * length * WIDTH, own, f"PyTorch, {peer}", other)


if __name__ == "__main__":
    main()
