"""Each backbone's settings for each of its roles. What is not listed keeps its defaults."""

from dataclasses import dataclass, field
from typing import Any

Settings = dict[str, Any]


@dataclass(frozen=True)
class Presets:
    objects: Settings = field(default_factory=dict)  # the classifier, and LK on one whole cell
    scans: Settings = field(default_factory=dict)  # LK on many small cells, trained from scratch
    patches: Settings = field(default_factory=dict)  # the descriptor: thousands of patches a scan
    classifier: Settings = field(default_factory=dict)  # the head
    reflectance: Settings = field(default_factory=dict)  # LK and the descriptor on contrast


PRESETS = {
    "pointnet": Presets(
        objects={"widths": [64, 64, 512]},
        scans={"widths": [32, 32, 96]},
        patches={"widths": [32, 64], "pooling": "mean"},
        classifier={"widths": [256, 256]},
        reflectance={"widths": [32, 32], "pooling": "contrast"},
    ),
    "igcn": Presets(
        scans={"depths": [2], "growth": 16, "width": 96, "neighbours": 8, "radius": 0.5},
        patches={
            "depths": [1, 0],
            "growth": 32,
            "width": 64,
            "neighbours": 16,
            "radius": 0.5,
            "pooling": "mean",
        },
        reflectance={
            "depths": [1],
            "growth": 32,
            "width": 32,
            "neighbours": 4,
            "radius": 0.5,
            "pooling": "contrast",
        },
    ),
    "mgsagc": Presets(
        scans={"channels": 32, "convolved": 16, "width": 96, "modules": 1, "scales": 2},
        patches={
            "channels": 32,
            "convolved": 16,
            "width": 64,
            "modules": 1,
            "scales": 2,
            "harmonics": 1,
            "stem": 1,
            "pooling": "mean",
        },
        classifier={"widths": [256, 512]},
        reflectance={
            "channels": 32,
            "convolved": 8,
            "width": 32,
            "modules": 1,
            "scales": 1,
            "harmonics": 1,
            "stem": 1,
            "pooling": "contrast",
        },
    ),
}


def presets(backbone: str) -> Presets:
    return PRESETS.get(backbone, Presets())
