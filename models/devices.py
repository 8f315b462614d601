"""The choice of a device, of its threads and of its precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import TrainingError
from .specs import Device, ModelSpec


def resolve_device(device: Device, threads: int = 1) -> torch.device:
    """Return the device to use on this machine, set up to give the same sums every time."""
    if device == "cuda" and not torch.cuda.is_available():
        raise TrainingError("The device is 'cuda', but PyTorch finds no GPU. Use --device cpu.")
    # Sums depend on the number of threads, so it is a setting and not the executor's choice.
    torch.set_num_threads(threads)
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda" if is_gpu(device) else "cpu")


@contextmanager
def borrowed_torch() -> Iterator[None]:
    """Give a user's process its threads, random numbers and cuDNN setting back after the block."""
    threads, is_deterministic = torch.get_num_threads(), torch.backends.cudnn.deterministic
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.deterministic = is_deterministic


def is_gpu(device: Device) -> bool:
    """Return whether this machine would use a GPU."""
    return device != "cpu" and torch.cuda.is_available()


def trains_in_bfloat16(spec: ModelSpec, device: torch.device) -> bool:
    """Return whether the products of a training step take 16 bits. A mass would need more."""
    is_transformer_on_gpu = (
        spec.kind == "transformer" and not spec.regresses and device.type == "cuda"
    )
    return is_transformer_on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
