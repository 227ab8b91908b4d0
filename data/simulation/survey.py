"""Scanning a simulated site from several stations, over one visit or more, with exact poses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from .carrier import CARRIERS, Carrier
from .conditions import WetPatches, with_visitors
from .finish import Finish
from .instrument import Instrument
from .kinds import KINDS
from .layout import Layout
from .response import Response
from .rock import Works
from .scanner import SCANNERS, TILT_AND_NOISE, Scanner
from .sensors import SENSOR_KINDS, Scoring
from .support import drill_bolts
from .visits import STANDBACK, advances, choose_changes, plan_visits

FIRST_STATION = 8.0  # metres along the route
SHORT_SURVEY = 8  # stations in a single visit; the route is lengthened for more
DUST = 5e-4
MOST_STAINS = 1.0


@dataclass(frozen=True)
class Station:
    points: np.ndarray  # (N, 3) metres, in the scanner's frame
    intensity: np.ndarray | None  # (N,) from 0 to 1
    site_from_scan: np.ndarray  # (4, 4)
    visit: int
    works: Works | None = None  # what had been done to the ground by then
    finish: Finish | None = None  # and how its surfaces looked
    scoring: Scoring | None = None  # for a site that the default limits do not suit

    @property
    def cloud(self) -> Cloud:
        return Cloud(self.points, intensity=self.intensity)

    def pose_in(self, other: "Station") -> np.ndarray:
        """The (4, 4) true transform of this scan into the other's frame."""
        return np.linalg.inv(other.site_from_scan) @ self.site_from_scan


def simulate(
    kind: str,
    seed: int = 0,
    *,
    stations: int = 2,
    scanner: str = "tripod",
    step: float = 0.4,
    spacing: float | None = None,
    people: int = 0,
    vehicles: int = 0,
    dust: float = DUST,
    wet: float = 0.0,
    visits: int = 1,
    changes: Iterable[str] = (),
    carrier: str | None = None,
    errors: bool = False,
    stains: float | None = None,
) -> list[Station]:
    """Scans of one random site: `stations` of them on each visit, in order.

    `step` is the degrees between beams and `spacing` the metres between stations (by default,
    what suits the kind). `people` and `vehicles` stand near each station, and have left by the
    next. `dust` is the share of beams that stop in mid-air, and `wet` the share of all surfaces
    that return none. `changes` names what happens between visits (see `CHANGES`), and `carrier`
    what keeps its place beside the scanner. With `errors`, each visit brings another imperfect
    scanner. `stains` is the RMS of the log reflectance of the ground: by default each site draws
    its own, and 0 is even, fresh paint.

    The `SENSOR_KINDS` bring their own sensor, errors and changes, and record no intensity. For
    them only the seed and the number of scans count.

    The walls' relief comes from a lattice that repeats: in a straight tunnel, the finest relief
    after 70 to 160 m and the coarsest after nine times that.
    """
    check_choice(kind, scanner, carrier, sensors=True)
    chosen = choose_changes(kind, changes, visits)
    if not (0 <= dust < 1 and 0 <= wet < 1):
        raise InputError("dust and wet are shares: from 0 up to, but not including, 1")
    if not (min(stations, visits) > 0 and step > 0 and min(seed, people, vehicles) >= 0):
        raise InputError(
            "stations, visits and step must be above 0; seed, people and vehicles 0 or more"
        )

    if spacing is not None and not 0 <= spacing < np.inf:
        raise InputError(f"spacing must be a distance in metres, not {spacing}")
    if stains is not None and not 0 <= stains <= MOST_STAINS:
        raise InputError(f"stains must be from 0 to {MOST_STAINS:g}, not {stains}")

    def generator(purpose: str = "") -> np.random.Generator:
        return np.random.default_rng([seed, *kind.encode(), *purpose.encode()])

    if kind in SENSOR_KINDS:
        captured, scoring = SENSOR_KINDS[kind](generator(), stations * visits)
        return [
            Station(_in_frame(pose, points), None, pose, n // stations, scoring=scoring)
            for n, (points, pose) in enumerate(captured)
        ]

    rng, gained = generator(), advances(visits, chosen, generator)
    layout = KINDS[kind](rng)
    length = FIRST_STATION + stations * (spacing or layout.spacing[1])
    if working := visits > 1 or layout.ends_in_face:
        length += gained[-1] + STANDBACK[1]
    if stations > SHORT_SURVEY or (working and length > layout.route[-1, 0]):
        _lengthen(layout, length, rng)
    layout.fit_patterns(length)
    rock = layout.rock(rng)
    if layout.bolt_pitch:
        drill_bolts(layout, rock)
    patches = WetPatches.drawn(wet, rng.spawn(1)[0])  # apart, so that wetness changes nothing else
    gaps = np.full(stations, spacing) if spacing else rng.uniform(*layout.spacing, stations)
    distances = FIRST_STATION + gaps.cumsum() - gaps[0]
    tilt = TILT_AND_NOISE[scanner][0]
    carried = Carrier.drawn(carrier, tilt, generator("carrier")) if carrier else None
    scans = []
    finish = Finish.drawn(stains, generator("finish"))
    planned = plan_visits(layout, finish, distances, gained, spacing, chosen, generator)
    for n, visit in enumerate(planned):
        instrument = Instrument.drawn(scanner, generator(f"instrument {n}")) if errors else None
        response = Response.drawn(scanner, generator(f"response {n}"))
        device = Scanner(scanner, step, dust, carried, instrument, response)
        ground, rng = rock._replace(works=visit.works), generator(f"visit {n}") if n else rng
        for distance in visit.distances:
            busy = with_visitors(visit.site, distance, people, vehicles, rng)
            points, intensity, pose = device.scan(busy, ground, visit.finish, distance, rng)
            dry = patches.dry(points)
            points = _in_frame(pose, points[dry])
            scans.append(Station(points, intensity[dry], pose, n, visit.works, visit.finish))
    return scans


def simulate_pair(
    kind: str, seed: int = 0, changes: Iterable[str] = (), **options: Any
) -> tuple[Station, Station]:
    """A target and, from a later visit, a source. The options are those of `simulate`."""
    target, source = simulate(kind, seed, stations=1, visits=2, changes=changes, **options)
    return target, source


def check_choice(
    kind: str, scanner: str, carrier: str | None = None, *, sensors: bool = False
) -> None:
    """Refuse an unknown name. `sensors` also allows the kinds that bring their own."""
    kinds = [*KINDS, *(SENSOR_KINDS if sensors else ())]
    for name, known in ((kind, kinds), (scanner, SCANNERS), (carrier or CARRIERS[0], CARRIERS)):
        if name not in known:
            raise InputError(f"cannot simulate {name!r}; choose from: {', '.join(known)}")


def _in_frame(site_from_scan: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - site_from_scan[:3, 3]) @ site_from_scan[:3, :3]


def _lengthen(layout: Layout, length: float, rng: np.random.Generator) -> None:
    if len(layout.route) > 2:
        layout.retrace(length)
    elif not layout.upright:
        layout.lengthen(length, rng)
