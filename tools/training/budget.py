"""The time that a whole run may take."""

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Budget:
    """Counts from when it is made. An endless one lets no clock change a run's result."""

    minutes: float = math.inf
    began: float = field(default_factory=time.monotonic)

    @property
    def minutes_left(self) -> float:
        return self.minutes - (time.monotonic() - self.began) / 60

    @property
    def spent(self) -> bool:
        return self.minutes_left <= 0

    def share(self, share: float) -> "Budget":
        """That much of what is left, from now."""
        return Budget(share * self.minutes_left)
