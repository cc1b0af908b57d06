"""The processes that train together under torchrun; usually just one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from irdrone.core.errors import UsageError


@dataclass(frozen=True)
class DistributedContext:
    """This process's place among `size` of them. The leader alone writes files."""

    rank: int
    size: int
    device: torch.device

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share_gradients(self, module: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(module) if self.size > 1 else module

    def gather(self, tensor: Tensor) -> Tensor:
        """Every process's `tensor`, stacked by rank."""
        if self.size == 1:
            return tensor[None]
        mine = tensor.to(self.device).contiguous()
        parts = [torch.empty_like(mine) for _ in range(self.size)]
        distributed.all_gather(parts, mine)
        return torch.stack(parts)

    def all_equal(self, checksum: str) -> bool:
        """Whether every process has the same hexadecimal `checksum`."""
        return len(self.gather(torch.tensor([int(checksum, 16)])).unique()) == 1

    def agree(self, value: float) -> float:
        """The leader's `value`."""
        return float(self.gather(torch.tensor([value], dtype=torch.float64))[0])


@contextmanager
def distributed_context(device: str | None) -> Iterator[DistributedContext]:
    """Join the processes that torchrun started, on `cpu` or `cuda`; by default CUDA where there is one."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device not in ("cpu", "cuda"):
        raise UsageError(f"the device is cpu or cuda, not {device!r}; choose a GPU with CUDA_VISIBLE_DEVICES")
    if device == "cuda":
        if not torch.cuda.is_available():
            raise UsageError("torch finds no CUDA device")
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield DistributedContext(0, 1, torch.device(device))
        return
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield DistributedContext(distributed.get_rank(), distributed.get_world_size(), torch.device(device))
    finally:
        distributed.destroy_process_group()
