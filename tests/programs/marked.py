"""States its own steps, each of two backward passes, in three epochs of different lengths."""

import sys

import torch
import vramscope
from growth_cases import Trainer, mib


def mark(name):
    if "--nvtx" in sys.argv:
        torch.cuda.nvtx.range_push(name)
        torch.cuda.nvtx.range_pop()
    else:
        getattr(vramscope, name)()


def shuffle():
    return torch.empty(100, device="cuda")  # shuffles


trainer, kept = Trainer(), []
for steps in (5, 7, 9):
    shuffle()
    for _ in range(steps):
        mark("step")
        for _ in range(2):
            trainer.step()
            kept.append(mib(1))
    mark("epoch")
