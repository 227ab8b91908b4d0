"""What changes at a site from one visit to the next, and where each visit's stations stand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ..errors import InputError
from .finish import Finish
from .layout import Layout
from .plant import PLANT, beside_route
from .rock import NO_FACE, Works, converged
from .sensors import SENSOR_KINDS

# Each change, with its forms: "shotcrete" draws one, and "shotcrete:even" names it.
CHANGES: dict[str, tuple[str, ...]] = {
    "face": ("rock", "bulkhead"),
    "muck": (),
    "shotcrete": ("even", "smoothing", "replacing"),
    "convergence": (),
    "plant": tuple(PLANT),
    "paint": ("stretch", "whole"),
    "wet": (),
}
# The kinds that are not one tunnel, with what can change in them.
NOT_TUNNELS: dict[str, dict[str, tuple[str, ...]]] = {
    kind: {"muck": (), "plant": ("vehicles", "rig"), "wet": ()}
    for kind in ("workings", "hall", "street")
}
NOT_TUNNELS["vertical"] = {"wet": ()}
ROUND = (1.0, 4.0)  # metres gained by one blast
MOST_ROUNDS = 4  # between two visits
STANDBACK = (5.0, 18.0)  # from the face to the nearest station
COAT = (0.01, 0.1)
PAINTED = (15.0, 60.0)  # metres of tunnel, unless all of it is
EVERYWHERE = 1e9
CONVERGENCE = (0.005, 0.04)
MOST_COAT, MOST_CONVERGENCE = 0.3, 0.15  # at one place, over any number of visits

Chosen = dict[str, tuple[str, ...]]  # changes, with the forms that each may take
Generators = Callable[[str], Generator]  # one for each purpose, so that none disturbs another


@dataclass(frozen=True)
class Visit:
    site: Layout
    works: Works
    finish: Finish
    distances: np.ndarray  # (S,) of its stations along the route


def changes_for(kind: str) -> Chosen:
    """The changes that a kind of site can undergo, with their forms."""
    return {} if kind in SENSOR_KINDS else NOT_TUNNELS.get(kind, CHANGES)


def choose_changes(kind: str, names: Iterable[str], visits: int) -> Chosen:
    """From names such as "muck" and "plant:rig", or "all"."""
    possible, chosen = changes_for(kind), dict[str, tuple[str, ...]]()
    for name in sorted({names} if isinstance(names, str) else set(names)):
        change, _, form = name.partition(":")
        if name == "all":
            chosen |= possible
        elif change in possible and form in ("", *possible[change]):
            forms = {*chosen.get(change, ()), *([form] if form else possible[change])}
            chosen[change] = tuple(sorted(forms))
        else:
            known = [f"{change}:{form}" for form in possible.get(change, ())] or possible
            hint = f"choose from: {', '.join(known)}" if known else "it takes none"
            raise InputError(f"cannot simulate the change {name!r} in {kind!r}; {hint}")
    if chosen and visits == 1:
        raise InputError("changes happen between visits: ask for 2 visits or more")
    return {change: tuple(sorted(forms)) for change, forms in chosen.items()}


def advances(visits: int, chosen: Chosen, generators: Generators) -> np.ndarray:
    """(V,) metres that the face has gained since the first visit."""
    rng = generators("advance")
    gains = rng.uniform(*ROUND) * rng.integers(1, MOST_ROUNDS + 1, visits - 1)
    return np.r_[0, gains.cumsum()] * ("face" in chosen)


def plan_visits(
    site: Layout,
    finish: Finish,
    distances: np.ndarray,
    gained: np.ndarray,
    spacing: float | None,
    chosen: Chosen,
    generators: Generators,
) -> Iterator[Visit]:
    """`distances` are those of the first visit's stations, and `gained` is from `advances`."""
    faces, shifts = _faces_and_shifts(site, distances, gained, spacing, chosen, generators("stand"))
    stations = distances + shifts[:, None]
    rngs, works = {change: generators(change) for change in CHANGES}, Works()
    forms = chosen.get("face", ("rock",))
    bulkhead = forms[-1] == "bulkhead" or (  # a lining hides the rock
        len(forms) > 1 and (not (site.octaves or site.sets[0]) or rngs["face"].random() < 0.25)
    )
    # The ground changes towards one end, so that it stays still at the other.
    towards = 1 if faces[0] < NO_FACE else int(generators("towards").choice([-1, 1]))
    first_pile = rngs["muck"].integers(2)
    move_plant = _plant(site, chosen.get("plant", ()), rngs["plant"])
    for visit, (face, here) in enumerate(zip(faces, stations, strict=True)):
        seen = stations[max(visit - 1, 0) : visit + 1]
        if visit and "shotcrete" in chosen:
            coat = _coat(works.coats, seen, towards, face, chosen["shotcrete"], rngs["shotcrete"])
            works = works._replace(coats=np.r_[works.coats, [coat]])
        if visit and "convergence" in chosen:
            squeeze = _squeeze(works.squeezes, seen, towards, faces[visit - 1], rngs["convergence"])
            works = works._replace(squeezes=np.r_[works.squeezes, [squeeze]])
        if visit and "paint" in chosen:
            stretch = _painted(seen, towards, chosen["paint"], rngs["paint"])
            finish = finish.painted(*stretch, len(works.coats), rngs["paint"])
        if "wet" in chosen:
            finish = finish.wetted(rngs["wet"])
        mucked = "muck" in chosen and visit % 2 == first_pile
        piles = np.array([_pile(site, here, face, rngs["muck"])] if mucked else []).reshape(-1, 5)
        works = works._replace(face=NO_FACE if bulkhead else float(face), piles=piles)
        fittings = _fittings(site, works, face)
        now = replace(site, things=fittings, fixed=len(fittings))
        if bulkhead:
            _put_bulkhead(now, face, generators("bulkhead"))
        move_plant(now, here, face)
        yield Visit(now, works, finish, here)


def _faces_and_shifts(
    site: Layout,
    distances: np.ndarray,
    gained: np.ndarray,
    spacing: float | None,
    chosen: Chosen,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """(V,) places of the face, and how far each visit's stations stand beyond the first's."""
    later = np.arange(len(gained)) > 0
    strides = rng.uniform(1, site.spacing[1], len(gained))
    shifts = later * (spacing or strides)
    if not (site.ends_in_face or "face" in chosen):
        return np.full(len(gained), NO_FACE), shifts
    standback = rng.uniform(*STANDBACK, len(gained))
    room = standback[0] + gained
    follows = np.minimum(np.r_[0, gained[:-1]] + shifts, room - STANDBACK[0])
    return distances[-1] + room, later * (follows if spacing else room - standback)


def _edge(stations: np.ndarray, towards: int, rng: Generator) -> float:
    """Where changed ground begins: from well short of the stations to just past their middle."""
    along = towards * stations
    return towards * rng.uniform(along.min() - 7, along.mean() + 2)


def _coat(
    earlier: np.ndarray,
    stations: np.ndarray,
    towards: int,
    face: float,
    forms: tuple[str, ...],
    rng: Generator,
) -> list[float]:
    start, length = _edge(stations, towards, rng), rng.choice([rng.uniform(5, 15), 60])
    first, last = sorted([start, start + towards * length])
    thickness, form = rng.uniform(*COAT), forms[int(rng.random() * len(forms))]
    beneath = (earlier[:, 0] < last) & (earlier[:, 1] > first)
    thickness *= max(1 - earlier[beneath, 2].sum() / MOST_COAT, 0)
    finish = {"even": (0, 0, 0), "smoothing": (1, 0, 0), "replacing": (1, 1, 0.3 * thickness)}
    return [first, min(last, face), thickness, *finish[form]]


def _painted(
    stations: np.ndarray, towards: int, forms: tuple[str, ...], rng: Generator
) -> tuple[float, float]:
    """The first and last x of the walls that get a coat of paint."""
    if rng.choice(forms) == "whole":
        return -EVERYWHERE, EVERYWHERE
    start = _edge(stations, towards, rng)
    end = start + towards * rng.uniform(*PAINTED)
    return min(start, end), max(start, end)


def _squeeze(
    earlier: np.ndarray, stations: np.ndarray, towards: int, face: float, rng: Generator
) -> list[float]:
    start = min(_edge(stations, towards, rng), face - 6)
    half_length = min(rng.uniform(6, 20), face - start)
    shares, most = rng.uniform(0.3, 1, 3), rng.uniform(*CONVERGENCE)
    heave = rng.choice([0, rng.uniform(0.05, 0.25)])
    middle = start + towards * half_length
    nearby = np.abs(earlier[:, 0] - middle) < earlier[:, 1] + half_length
    most *= max(1 - earlier[nearby, 2:5].max(axis=1).sum() / MOST_CONVERGENCE, 0)
    return [middle, half_length, *most * shares / shares.max(), most * heave]


def _pile(site: Layout, stations: np.ndarray, face: float, rng: Generator) -> list[float]:
    """Thrown back from the face or, where there is none, tipped by a wall."""
    half_width, top, _ = site.section
    if face < NO_FACE:
        run = min(rng.uniform(4, 12), face - stations.max() - 1.5)
        return [face, 0, run, 2.5 * half_width, min(rng.uniform(0.3, 0.65) * top, 0.7 * run)]
    radius = rng.uniform(1.5, 3)
    distance = _clear_of(stations, radius + 1.5, face, rng)
    place = beside_route(site, distance, int(rng.choice([-1, 1])), radius)
    return [*place, radius * rng.uniform(1, 1.4), radius, radius * rng.uniform(0.45, 0.7)]


def _clear_of(stations: np.ndarray, room: float, face: float, rng: Generator) -> float:
    """A distance in sight of the stations, with that room from each of them if there is any."""
    tries = rng.uniform(stations.min() - 14, min(stations.max() + 14, face - room / 2), 30)
    gaps = np.abs(tries[:, None] - stations).min(axis=1)
    return tries[np.minimum(gaps, room).argmax()]


def _fittings(site: Layout, works: Works, face: float) -> list[np.ndarray]:
    """Those that are in by now, where the walls have taken them."""
    things = np.array(site.things, float).reshape(-1, 9)
    things = things[things[:, 1] < face - 3]
    if len(works.squeezes):
        bore = np.array(site.passages[:1], float)
        things[:, 1:4] = converged(works.squeezes, bore, things[:, 1:4].copy())
    return list(things)


def _put_bulkhead(site: Layout, face: float, rng: Generator) -> None:
    """A flat wall across the tunnel, with its stiffeners."""
    half_width, top, _ = site.section
    site.put((face + 0.25, 0, top / 2), (0.5, 2 * half_width + 2, top + 2))
    for y in np.arange(-half_width, half_width, rng.uniform(0.8, 2)):
        site.put((face, y, top / 2), (0.3, 0.15, top + 2))


def _plant(
    site: Layout, forms: tuple[str, ...], rng: Generator
) -> Callable[[Layout, np.ndarray, float], None]:
    """A function that puts one to three machines into a visit's site, by its stations."""
    names = rng.permutation(forms)[: rng.integers(1, 4)]
    machines = {name: PLANT[name](site, rng) for name in names}
    duct_end = -np.inf

    def move(now: Layout, stations: np.ndarray, face: float) -> None:
        nonlocal duct_end
        for name, put in machines.items():
            distance = _clear_of(stations, 7, face, rng)
            if name == "duct":  # it only ever grows
                least = max(duct_end + 3, stations.max() - 10)
                distance = duct_end = min(least + rng.uniform(0, 10), face - 2)
            put(now, distance, int(rng.choice([-1, 1])))

    return move
