"""Training, driven from another language, that dies inside a linear algebra library.

Usage, with --simulate=2GiB:
    embedding_host LIBPYTHON PYTHON train.py libsolver.so loses-queues|starved
"""

import ctypes
import sys

import torch
from torch import nn

MIB = 2**20


def main(library: str, variant: str) -> None:
    solver = ctypes.CDLL(library)
    leaking = variant == "loses-queues"
    model = nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(100):
        if not leaking and step == 60:
            torch.empty(1800 * MIB, dtype=torch.uint8, device="cuda")  # fills the cache
        optimizer.zero_grad()
        model(torch.randn(64, 256, device="cuda")).square().mean().backward()
        optimizer.step()
        queue = ctypes.c_size_t((32 if leaking else 512) * MIB)
        if solver.solve(queue, ctypes.c_bool(leaking)) != 0:  # calls the library
            raise RuntimeError("the solver could not allocate its queue")


if __name__ == "__main__":
    main(*sys.argv[1:])
