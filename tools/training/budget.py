"""The time that a whole run may take."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Budget:
    """Counts from when it is made. An endless one lets no clock change a run's result."""

    minutes: float = math.inf
    began: float = field(default_factory=lambda: time.monotonic())

    @property
    def minutes_left(self) -> float:
        return self.minutes - (time.monotonic() - self.began) / 60

    @property
    def spent(self) -> bool:
        return self.minutes_left <= 0

    def share(self, share: float) -> "Budget":
        """That much of what is left, from now."""
        return Budget(share * self.minutes_left)

    def but_for(self, minutes: float) -> "Budget":
        """One that ends that much sooner."""
        return Budget(self.minutes - minutes, self.began)

    def within[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """The first item, and as many more as there is time for."""
        for item in items:
            yield item
            if self.spent:
                return
