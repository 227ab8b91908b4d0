"""The final adjustment: the placed stations' links, marks, control and levelling, all together."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .adjustment import Adjustment, Control, Network, adjust
from .control import (
    Screened,
    match_by_position,
    screen_control,
    undetermined,
    without_stray_sightings,
)
from .datum import EXACT_TILT, Frame, Placement, in_frame, on_control
from .levelling import level_stations
from .link import Basis
from .link_graph import LinkGraph
from .pose_graph import PoseGraph
from .result import TOLERANCE_MM
from .settings import Settings
from .stations import Stations
from .targets import Marks, Sighting

SCANNER_SIGMA_MM = 0.5
TIE_WEIGHT = 1e-4  # of a link made from targets, whose sightings are in the adjustment themselves


@dataclass(frozen=True)
class Solution:
    placement: Placement  # with all the marks that were matched in the end
    network: Network
    fit: Adjustment  # on the ground
    covariances: np.ndarray  # (S, 6, 6) at the scanners, as if no earlier station were held
    screened: Screened
    strays: list[tuple[int, int, float]]  # sightings left out: station, mark and miss


def solve(
    graph: PoseGraph,
    frame: Frame,
    stations: Stations,
    picks: list[tuple[Sighting, ...]],
    settings: Settings,
) -> Solution:
    """Blunders are sought with all stations free, so that no old pose accuses a good point."""
    unit, tilts = stations.unit, _tilts(graph, stations, settings)
    sightings = _sightings(stations, picks, settings)
    marks = Marks.of(sightings, graph.groups, graph.poses, stations.positions, unit)
    placement = in_frame(graph, frame)
    if settings.control:
        placement = on_control(placement, frame, graph, marks, tilts, stations, settings)
    parts = _Parts(graph, frame, placement, marks, tilts, stations, settings.levelled)
    network, strays = without_stray_sightings(parts.network)
    placement, screened = (
        _matched_in_full(parts, network, placement, unit),
        Screened(set(), set(), {}),
    )
    network = parts.holding(network, placement.observations(placement.matched, unit))
    if settings.control:
        tolerance = (settings.tolerance_mm or TOLERANCE_MM) / (1000 * unit)
        network, screened = screen_control(
            network, tolerance, lambda rest: (parts.fixed(rest) == network.fixed).all()
        )
    fit = free = adjust(network)
    if held := list(frame.held):
        fit = adjust(replace(network, fixed=network.fixed | np.isin(range(len(fit.poses)), held)))
    return Solution(placement, network, fit, free.station_covariances(), screened, strays)


class _Parts:
    """The placed stations by what links connect, and what gives each such part its datum."""

    def __init__(
        self,
        graph: PoseGraph,
        frame: Frame,
        placement: Placement,
        marks: Marks,
        tilts: dict[int, float],
        stations: Stations,
        levelled: bool,
    ) -> None:
        self._placed, self._by_control = placement.placed, placement.datum == "control"
        links = [
            replace(link, information=TIE_WEIGHT * link.information)
            if link.basis == Basis.TARGETS
            else link
            for link in graph.used
            if self._placed[link.source]
        ]
        self._parts = LinkGraph(len(self._placed), links).groups()
        self._anchors = [*frame.poses, *range(len(self._placed))]  # the first in a part is its own
        self._marks = marks.keeping(self._placed[marks.stations])
        self._tilts = {station: sigma for station, sigma in tilts.items() if self._placed[station]}
        self._levelled = levelled
        self.network = Network(
            placement.poses,
            stations.positions,
            self.fixed(Control()),
            links,
            levelled,
            marks=self._marks,
        )

    def holding(self, network: Network, control: Control) -> Network:
        fixed, tilts = self.fixed(control), self._tilts
        return replace(
            network, control=control, fixed=fixed, tilts=tilts, vertical=self._by_control
        )

    def fixed(self, control: Control) -> np.ndarray:
        """(S,) the unplaced, and one station of each part that the control does not determine."""
        fixed, seen = ~self._placed, set()
        for station in self._anchors:
            if self._placed[station] and (part := self._parts[station]) not in seen:
                seen.add(part)
                own = self._marks.marks[self._parts[self._marks.stations] == part]
                sigmas = (sigma for n, sigma in self._tilts.items() if self._parts[n] == part)
                tilt = EXACT_TILT if self._levelled else min(sigmas, default=None)
                free = undetermined(control.keeping(np.isin(control.marks, own)), tilt)
                fixed[station] = bool(free) or not self._by_control
        return fixed


def _matched_in_full(
    parts: _Parts, network: Network, placement: Placement, unit: float
) -> Placement:
    """Each adjustment takes out drift, and so brings more marks near their listed places."""
    while control := placement.control:
        fit = adjust(parts.holding(network, placement.observations(placement.matched, unit)))
        listed, names = (
            placement.grid.to_ground(control.positions),
            [p.name for p in control.points],
        )
        found = match_by_position(network.marks, fit.positions, listed, names, unit)
        taken = set(placement.matched.values())
        more = {
            m: row for m, row in found.items() if row not in taken and m not in placement.matched
        }
        if not more:
            break
        placement = replace(placement, matched=placement.matched | more)
    return placement


def _tilts(graph: PoseGraph, stations: Stations, settings: Settings) -> dict[int, float]:
    scans = [number for number, source in enumerate(stations.sources) if not source.is_map]
    if settings.levelled or settings.level_arcsec is not None:
        sigma = 0.0 if settings.levelled else np.radians((settings.level_arcsec or 0) / 3600)
        return dict.fromkeys(scans if sigma else (), float(sigma))
    return level_stations([link for link in graph.used if set(link.pair).issubset(scans)])


def _sightings(
    stations: Stations, picks: list[tuple[Sighting, ...]], settings: Settings
) -> list[tuple[Sighting, ...]]:
    """Each station's targets, its picks, and its scanner if the control lists that."""
    sightings = [stations.targets.get(number, ()) + own for number, own in enumerate(picks)]
    for number, name in listed_scanners(stations, settings).items():
        if not stations.estimated[number]:
            position = tuple(stations.summaries[number].position.tolist())
            sightings[number] += (Sighting("scanner", position, SCANNER_SIGMA_MM, name),)
    return sightings


def listed_scanners(stations: Stations, settings: Settings) -> dict[int, str]:
    """Stations, and the point that has each one's name. A bare number must say that it is one."""
    control = settings.control and settings.with_earlier_points(settings.control)
    points = control.points if control else ()
    names = {p.name.casefold(): p.name for p in points if p.station or not p.name.isdecimal()}
    found = {}
    for number, name in enumerate(map(str.casefold, stations.names)):
        bare = name if "#" in name else name.removesuffix(Path(name).suffix)
        if listed := names.get(name) or names.get(bare):
            found[number] = listed
    return found
