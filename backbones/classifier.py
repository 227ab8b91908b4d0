"""The classification head: an MLP on a backbone's features."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

DROPOUT = 0.3


class Classifier(nn.Module):
    def __init__(self, features: int, classes: int, widths: Sequence[int] = (256,)) -> None:
        super().__init__()
        first, *later = (
            nn.Sequential(nn.Linear(a, b), nn.BatchNorm1d(b), nn.ReLU(), nn.Dropout(DROPOUT))
            for a, b in pairwise([features, *widths])
        )
        self.first, self.rest = first, nn.Sequential(*later, nn.Linear(widths[-1], classes))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(B, classes) scores, and the first hidden layer, by which shapes are retrieved."""
        embedding = self.first(features)
        return self.rest(embedding), embedding
