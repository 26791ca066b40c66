"""Data-parallel training under torchrun. Every rank leaks, and touches GPU 0 first."""

import os
import sys

import torch
from growth_cases import batch, mlp

if __name__ == "__main__":
    torch.zeros(1, device="cuda")  # touches
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group(sys.argv[1])
    model, kept = torch.nn.parallel.DistributedDataParallel(mlp()), []
    for _ in range(20):
        out = model(batch())
        out.mean().backward()
        kept.append(out.detach().clone())  # leaks
    torch.distributed.destroy_process_group()
