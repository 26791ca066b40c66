"""A host-bound training step. Usage: transformer.py plain|cheapest|defaults

Runs a few steps for each line on stdin, and answers with the seconds that the median one took and
the tensors in a step. That lets several variants take turns, so that they share the machine's mood.
"""

import statistics
import sys
import time

import torch
from torch import nn


def main(recorder: str) -> None:
    layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    inputs = torch.randn(1, 4, 256, device="cuda")
    if recorder == "cheapest":
        torch.cuda.memory._record_memory_history(
            stacks="python", context="alloc", max_entries=10**5
        )
    elif recorder == "defaults":
        torch.cuda.memory._record_memory_history(max_entries=10**5)

    def tensors() -> int:
        return int(torch.cuda.memory_stats()["allocation.all.allocated"])

    for line in sys.stdin:
        before = tensors()
        seconds = []
        for _ in range(int(line)):
            start = time.perf_counter()
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
            seconds.append(time.perf_counter() - start)
        print(statistics.median(seconds), (tensors() - before) / len(seconds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
