"""leak.py, with the predictions kept in host memory."""

import torch
from torch import nn


def main() -> None:
    model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    history = []
    for _ in range(100):
        logits = model(torch.randn(256, 512).cuda())
        loss = nn.functional.cross_entropy(logits, torch.randint(1024, (256,)).cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(logits.detach().softmax(dim=1).cpu())


if __name__ == "__main__":
    main()
