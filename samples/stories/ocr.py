"""OCR training that fills the GPU through each epoch, then starts again.

The character probabilities of every step are kept for a metric at the end of the epoch. That is an
accumulation. On a GPU too small for one epoch (--simulate=512MiB) it cannot be told from a leak.
"""

import random

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

CHARACTERS = 4096


class Lines(Dataset[Tensor]):
    def __len__(self) -> int:
        return 60

    def __getitem__(self, index: int) -> Tensor:
        return torch.zeros(16, 1, 32, 4 * random.Random(index).randrange(32, 64))


class Reader(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(4))
        self.sequence = nn.LSTM(64, 64, batch_first=True)
        self.characters = nn.Linear(64, CHARACTERS)
        self.probabilities: list[Tensor] = []

    def training_step(self, lines: Tensor) -> Tensor:
        columns = self.features(lines).flatten(1, 2).transpose(1, 2)
        logits: Tensor = self.characters(self.sequence(columns)[0])
        self.probabilities.append(logits.detach().float().softmax(-1))  # accumulates
        return logits.float().logsumexp(-1).mean()

    def on_train_epoch_end(self) -> None:
        self.log(
            "confidence", torch.stack([step.amax(-1).mean() for step in self.probabilities]).mean()
        )
        self.probabilities.clear()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


if __name__ == "__main__":
    trainer = lightning.Trainer(
        accelerator="gpu",
        devices=1,
        precision="16-mixed",
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(Reader(), DataLoader(Lines(), batch_size=None, num_workers=2, pin_memory=True))
