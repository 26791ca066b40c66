"""Memory jumps at the end of the first epoch, because validation runs with autograd on.

Usage: validation.py [VALIDATION_BATCH]. The default steps up once and stays; 65536 does not fit in
--simulate=2GiB.
"""

import sys

import torch
from torch import nn


def main(validation_batch: int) -> None:
    layers = [nn.Sequential(nn.Linear(1024, 1024), nn.GELU()) for _ in range(8)]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _epoch in range(3):
        for _step in range(20):
            optimizer.zero_grad()
            model(torch.randn(64, 1024, device="cuda")).square().mean().backward()
            optimizer.step()
        for _batch in range(4):
            inputs = torch.randn(validation_batch, 1024, device="cuda")
            model(inputs).square().mean().item()  # records a graph


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 8192)
