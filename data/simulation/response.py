"""How one scanner turns an echo into the intensity that it records."""

from dataclasses import dataclass

import numpy as np

USUAL_REFLECTANCE = 0.3
BEST_RANGES = np.linspace(2, 20, 19)  # metres; the gain suits the brightest of these
LASER_PITCH = 1.0  # degrees of elevation over which a spinning lidar has one gain


@dataclass(frozen=True)
class Response:
    gain: float  # the echo of a usual wall, square on, as a share of what saturates
    range_power: float  # 0 where the range has been calibrated out
    near_range: float  # metres within which the receiver sees less than half of the beam
    incidence_power: float  # of the cosine
    specular: float  # what a surface returns square on, over its diffuse echo
    specular_width: float  # radians
    gamma: float
    noise: float  # as a share of each value
    levels: int  # above 0, in what it records
    laser_gains: np.ndarray  # (L,) by elevation, from straight down
    rng: np.random.Generator

    @classmethod
    def drawn(cls, scanner: str, rng: np.random.Generator) -> "Response":
        law = rng.choice(["calibrated", "inverse power", "near-range dimming"])
        spread = rng.uniform(0.03, 0.2) * (scanner == "spinning")
        return cls(
            gain=rng.uniform(0.2, 0.7),
            range_power=rng.uniform(0.5, 2) * (law != "calibrated"),
            near_range=rng.uniform(1.5, 6) * (law == "near-range dimming"),
            incidence_power=rng.uniform(0.2, 1.3),
            specular=rng.uniform(0.3, 1.5) * (rng.random() < 0.35),
            specular_width=rng.uniform(0.07, 0.25),
            gamma=float(rng.choice([1, rng.uniform(0.4, 1)])),
            noise=rng.uniform(0.02, 0.1),
            levels=255 if rng.random() < 0.35 else 65535,
            laser_gains=np.exp(rng.normal(0, spread, round(180 / LASER_PITCH) + 1)),
            rng=rng,
        )

    def recorded(
        self, tones: np.ndarray, cosines: np.ndarray, ranges: np.ndarray, rises: np.ndarray
    ) -> np.ndarray:
        """(N,) intensities from 0 to 1, for (N,) log reflectances and cosines of incidence.

        `rises` is the z of each beam's unit direction, in the scanner's frame.
        """
        # Single precision is ample for 16 bits, and its powers are several times faster.
        tones, cosines, ranges, rises = np.array([tones, cosines, ranges, rises], np.float32)
        ranges = np.abs(ranges)  # noise can take one below 0
        glint = float(self.specular) * np.exp((cosines**2 - 1) / float(self.specular_width) ** 2)
        echo = np.exp(tones) * (cosines ** float(self.incidence_power) + glint)
        echo *= self._fall_off(ranges)
        echo *= self.gain / USUAL_REFLECTANCE / self._fall_off(BEST_RANGES).max()
        echo *= self.laser_gains[(np.degrees(np.arccos(-rises)) / LASER_PITCH).astype(int)]
        values = echo ** float(self.gamma)
        values *= 1 + self.noise * self.rng.standard_normal(len(values), np.float32)
        return np.rint(values.clip(0, 1) * self.levels).astype(float) / self.levels

    def _fall_off(self, ranges: np.ndarray) -> np.ndarray:
        return ranges ** float(2 - self.range_power) / (ranges**2 + float(self.near_range) ** 2)
