"""One huge temporary before training. nvidia-smi shows it for ever, and nothing leaks."""

import torch
from torch import nn


def main() -> None:
    features = torch.randn(16384, 256).cuda()
    similarity = features @ features.T  # grows the pool
    weights = similarity.mean(dim=1)
    del similarity

    model = nn.Linear(256, 10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch, weight in zip(features.split(256), weights.split(256)):
        optimizer.zero_grad()
        (model(batch).square().sum(dim=1) * weight).mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main()
