"""Ground support that follows the rough rock of a straight drift: bolts, and wire mesh."""

import numpy as np

from .layout import Layout
from .rock import Rock
from .scene import BOX, CYLINDER, NO_SOLIDS, cast

SPRING_LINE = 1.5  # the height from which bolts fan out
PLATE, TAIL = (0.2, 0.2, 0.08), (0.03, 0.03, 0.35)
WIRE = 0.006
STANDOFF = 0.03
LOWEST_MESH = 1.2


def drill_bolts(site: Layout, rock: Rock) -> None:
    """Put a fan of bolts, each with its plate, into the walls and roof every `bolt_pitch`."""
    unbent, (half_width, top) = rock._replace(bend=np.zeros(3)), rock.passages[0, [5, 7]]
    radius = max(half_width, top - SPRING_LINE)
    angles = np.linspace(-np.pi / 2, np.pi / 2, round(np.pi * radius / site.bolt_pitch) + 1)
    rays = np.c_[0 * angles, np.sin(angles), np.cos(angles)]
    for x in np.arange(site.route[0, 0] - 15, site.route[-1, 0] + 15, site.bolt_pitch):
        axis = np.array([x, 0, SPRING_LINE])
        depths = _to_rock(unbent, axis, rays, 2 * radius)
        for angle, ray, depth in zip(angles, rays, depths, strict=True):
            if depth < 2 * radius:  # else it looks down a side opening
                site.put(axis + depth * ray, PLATE, BOX, np.pi / 2, angle)
                site.put(axis + depth * ray, TAIL, CYLINDER, np.pi / 2, angle)


def stop_at_mesh(
    site: Layout, rock: Rock, eye: np.ndarray, rays: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """The (R,) ranges of (R, 3) rays, shortened where they meet a wire first.

    The wires lie on a sheet that follows the rock's swells and spans its small hollows.
    """
    passages = rock.passages.copy()
    passages[:, [5, 7]] -= STANDOFF
    bare = rock.works._replace(coats=rock.works.coats[:0])  # shotcrete buries the mesh
    sheet = rock._replace(passages=passages, octaves=rock.octaves[:1].copy(), works=bare)
    reached = _to_rock(sheet, eye, rays, ranges.max())
    x, y, z = site.straight(eye + rays * reached[:, None]).T
    around = np.arctan2(y, z - SPRING_LINE) * passages[0, 5]
    on_wire = np.minimum(x % site.mesh_pitch, around % site.mesh_pitch) < WIRE
    return np.where(on_wire & (z > LOWEST_MESH), np.minimum(reached, ranges), ranges)


def _to_rock(rock: Rock, eye: np.ndarray, rays: np.ndarray, reach: float) -> np.ndarray:
    return cast(rock, NO_SOLIDS, eye, rays, np.zeros(len(rays)), reach)
