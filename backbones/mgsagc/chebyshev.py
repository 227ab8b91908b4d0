"""MG-SAGC's kernel: a Chebyshev series in an edge's length, times one in its azimuth."""

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebvander
from torch import Tensor, nn

from ..ops.graphs import DISTANCE_STEPS, Edges
from ..ops.jet import Jet
from ..ops.precision import at_least_single

AZIMUTH_SAMPLES = 2048


class ChebyshevKernel(nn.Module):
    """Both series are linear in their weights, so each is reduced before it meets an edge.

    The one in distance becomes a table. The one in azimuth is cut to its first `harmonics`, which
    closes its jump at south and leaves it smooth enough for LK.
    """

    to_table: Tensor
    to_harmonics: Tensor

    def __init__(self, order: int, harmonics: int) -> None:
        super().__init__()
        self.distance = nn.Parameter(torch.randn(order + 1) * 0.5 ** torch.arange(order + 1))
        self.azimuth = nn.Parameter(torch.randn(order + 1))
        angles = np.pi * ((np.arange(AZIMUTH_SAMPLES) + 0.5) * 2 / AZIMUTH_SAMPLES - 1)
        waves = [2 * wave(m * angles) for m in range(1, harmonics + 1) for wave in (np.cos, np.sin)]
        projection = np.stack([np.ones_like(angles), *waves]) @ chebvander(angles / np.pi, order)
        to_harmonics = torch.tensor(projection / AZIMUTH_SAMPLES, dtype=torch.float32)
        self.register_buffer("to_table", distance_terms(order), persistent=False)
        self.register_buffer("to_harmonics", to_harmonics, persistent=False)

    def forward(self, edges: Edges, waves: Jet) -> Jet:
        """(E,) weights, from the edges' `azimuth_waves`."""
        by_distance = at_steps(self.to_table @ self.distance, edges)
        amplitudes = self.to_harmonics @ self.azimuth
        by_azimuth = waves.map(lambda part: (amplitudes[None, 1:] @ part).squeeze(-2))
        return (by_azimuth + amplitudes[0]) * by_distance


def at_steps(table: Tensor, edges: Edges) -> Tensor:
    """(E,) from a (DISTANCE_STEPS + 1,) table."""
    return at_least_single(table).index_select(0, edges.steps)


def distance_terms(order: int) -> Tensor:
    """(DISTANCE_STEPS + 1, order + 1) the series' terms at each step from 0 to the radius."""
    # High orders count for less, or every step of training would roughen the table.
    terms = chebvander(np.linspace(-1, 1, DISTANCE_STEPS + 1), order) / np.arange(1, order + 2)
    return torch.tensor(terms, dtype=torch.float32)


def azimuth_waves(xyz: Tensor, edges: Edges, harmonics: int, turning: bool) -> Jet:
    """(2 * harmonics, E) the cosine and sine of each multiple of the azimuth, clockwise from +y.

    They are the powers of an edge's horizontal part, and so fade as it nears the vertical, where
    azimuth has no meaning. With `turning` they have slopes for the three turns of (P, 3) points.
    """

    def direction(axis: int) -> Tensor:
        along = xyz[:, axis].contiguous()
        ends = along.index_select(0, edges.neighbours) - along.index_select(0, edges.centres)
        return ends * edges.closeness

    x, y = direction(0), direction(1)
    east, north = Jet(x), Jet(y)
    if turning:
        z, still = direction(2), torch.zeros_like(x)
        east, north = Jet(x, torch.stack([still, z, -y])), Jet(y, torch.stack([-z, still, x]))
    waves = [north, east]
    for _ in range(harmonics - 1):
        cosine, sine = waves[-2:]
        waves += cosine * north - sine * east, sine * north + cosine * east
    return Jet.join(waves, lambda parts: torch.stack(parts, -2))
