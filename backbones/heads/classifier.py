"""The classification head: an MLP on a backbone's features."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

DROPOUT = 0.4


class Classifier(nn.Module):
    def __init__(self, features: int, classes: int, widths: Sequence[int] = (256,)) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([features, *widths]):
            layers += nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()
        self.hidden = nn.Sequential(*layers)
        self.last = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(widths[-1], classes))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(B, classes) scores, and the last hidden layer, by which shapes are retrieved."""
        embeddings = self.hidden(features)
        return self.last(embeddings), embeddings

    @torch.no_grad()
    def calibrate(self, features: Tensor) -> None:
        """Set the statistics that evaluation uses to those of these (B, C) features."""
        for layer in self.hidden:
            if isinstance(layer, nn.BatchNorm1d):
                layer.running_var, layer.running_mean = torch.var_mean(features, 0)
            features = layer(features)
