"""Batches sorted by length: each is too large for the segments that the earlier ones left.

With --longest-first, the first batch's segments serve all the others.
"""

import sys

import torch
from torch import nn


def main() -> None:
    model = nn.Sequential(nn.Linear(64, 4096), nn.GELU(), nn.Linear(4096, 64)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for length in sorted(range(64, 384, 8), reverse="--longest-first" in sys.argv):
        batch = torch.randn(16, length, 64, device="cuda")
        loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()  # outgrows the pool
        optimizer.step()


if __name__ == "__main__":
    main()
