"""Speech training that dies after 100 good batches, inside an extension's thread.

One utterance has a huge lattice. Run it with --simulate=4GiB, alone or under torchrun.
The extension is written for PyTorch 2.11.
"""

import ctypes
import subprocess
import sys
from pathlib import Path

import torch
from torch import nn


def build_extension(directory: Path) -> ctypes.CDLL:
    root = Path(torch.__file__).parent
    library = directory / "liblattice.so"
    source = Path(__file__).with_name("lattice.cpp")
    flags = ["-std=c++20", "-g", "-shared", "-fPIC", f"-I{root}/include", f"-L{root}/lib"]
    subprocess.run(["c++", *flags, "-o", str(library), str(source), "-lc10"], check=True)
    return ctypes.CDLL(str(library.resolve()))


def main(build_directory: Path) -> None:
    extension = build_extension(build_directory)
    model = nn.Linear(80, 500).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in range(200):
        scores = model(torch.randn(32, 200, 80, device="cuda"))
        extension.decode(ctypes.c_size_t(2**31 if batch == 100 else 2**20))
        optimizer.zero_grad()
        scores.logsumexp(-1).mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
