"""One mark as one scan shows it."""

from dataclasses import dataclass
from typing import Any, Literal

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Sighting:
    kind: Literal["sphere", "checkerboard", "pick", "scanner"]
    position: Vector  # in the scan's file
    sigma_mm: float  # of each coordinate
    name: str = ""  # where the user has said which point it is
    # A sphere's diameter is fitted freely. At another, its centre moves by `slope` for each mm.
    diameter_mm: float = 0.0
    diameter_sigma_mm: float = 0.0
    slope: Vector = (0.0, 0.0, 0.0)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Sighting":
        vectors: dict[str, Any] = {key: tuple(values[key]) for key in ("position", "slope")}
        return cls(**values | vectors)
