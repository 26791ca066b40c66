"""Training with libraries that were not written for these tests. Usage: real_code.py CASE [--leak]

With --leak, the line marked `# CASE` keeps a tensor in each step.
"""

import sys
import tempfile

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

LEAK = "--leak" in sys.argv
kept = []


def keep(tensor):
    if LEAK:
        kept.append(tensor)


def images(count):
    return TensorDataset(torch.randn(count, 3, 64, 64), torch.randint(10, (count,)))


def resnet():
    import torchvision

    model = torchvision.models.resnet18(num_classes=10).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    scaler = torch.amp.GradScaler()
    for _ in range(3):
        model.train()
        for inputs, labels in DataLoader(images(100), 8, num_workers=2, pin_memory=True):
            inputs, labels = inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True)
            with torch.autocast("cuda"):
                loss = nn.functional.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            keep(torch.ones(2**18, device="cuda"))  # resnet
        model.eval()
        with torch.no_grad():
            correct = 0
            for inputs, labels in DataLoader(images(40), 8):
                correct += (model(inputs.cuda()).argmax(1) == labels.cuda()).sum()


def lightning_trainer():
    import lightning
    import torchmetrics

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(
                nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.LazyLinear(10)
            )
            self.net(torch.zeros(2, 3, 64, 64))
            self.error = torchmetrics.MeanSquaredError()

        def training_step(self, batch):
            loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True, prog_bar=True)
            keep(torch.ones(2**18, device="cuda"))  # lightning_trainer
            return loss

        def validation_step(self, batch):
            self.error(self.net(batch[0])[:, 0], batch[1].float())
            self.log("error", self.error)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    with tempfile.TemporaryDirectory() as directory:
        trainer = lightning.Trainer(
            accelerator="gpu",
            devices=1,
            precision="bf16-mixed",
            max_epochs=3,
            gradient_clip_val=1,
            default_root_dir=directory,
        )
        trainer.fit(
            Classifier(), DataLoader(images(100), 8, num_workers=2), DataLoader(images(40), 8)
        )


def hugging_face_trainer():
    import transformers

    class Keeper(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            keep(torch.ones(2**18, device="cuda"))  # hugging_face_trainer

    def texts(count):
        return [
            {"input_ids": torch.randint(1, 500, (32,)), "labels": index % 2}
            for index in range(count)
        ]

    config = transformers.BertConfig(
        vocab_size=500,
        hidden_size=128,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=256,
    )
    with tempfile.TemporaryDirectory() as directory:
        trainer = transformers.Trainer(
            transformers.BertForSequenceClassification(config),
            transformers.TrainingArguments(
                directory, num_train_epochs=3, eval_strategy="epoch", logging_steps=5, report_to=[]
            ),
            train_dataset=texts(100),
            eval_dataset=texts(80),
            compute_metrics=lambda prediction: {"count": len(prediction.predictions)},
            callbacks=[Keeper()],
        )
        trainer.train()
        trainer.evaluate()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
