"""Trains one model, then prints PyTorch's own figures for each device. Usage: models.py MODEL"""

import json
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

MODELS = {
    "linear": lambda: (nn.Sequential(nn.Linear(512, 4096), nn.GELU(), nn.Linear(4096, 8)), (512,)),
    "convolution": lambda: (
        nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        (3, 96, 96),
    ),
    "lstm": lambda: (nn.LSTM(64, 256, 2, batch_first=True, bidirectional=True), (20, 64)),
    "attention": lambda: (nn.TransformerEncoderLayer(256, 4, batch_first=True), (128, 256)),
    "two_devices": lambda: (nn.DataParallel(nn.Linear(512, 4096)), (512,)),
}


def main(name):
    torch.backends.cudnn.enabled = torch.backends.cudnn.benchmark = True
    model, shape = MODELS[name]()
    optimizer = torch.optim.AdamW(model.cuda().parameters())
    scaler = torch.amp.GradScaler()
    for mixed in (False, True):
        for inputs in DataLoader(torch.randn(150, *shape), 32, num_workers=2, pin_memory=True):
            with torch.autocast("cuda", enabled=mixed):
                out = model(inputs.cuda(non_blocking=True))
                loss = (out[0] if isinstance(out, tuple) else out).float().square().mean()
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        torch.cuda.empty_cache()
    print(
        json.dumps([torch.cuda.memory_stats(index) for index in range(torch.cuda.device_count())])
    )


if __name__ == "__main__":
    main(sys.argv[1])
