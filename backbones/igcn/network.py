"""IGCN (Liu et al., 2022): densely connected interpolation convolutions, with pooling between."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from ...data.errors import InputError
from ..contract import Cells, Pooling, register_backbone, require_choice, require_counts
from ..ops.graphs import Balls, ball_query, farthest_points
from ..ops.jet import Jet, JetBackbone, MovingCells, squared_radii
from .interpolation import Aggregation, Fusion, InterpolatedConvolution, local_max


class Level(NamedTuple):
    """One resolution of a cloud."""

    balls: Balls
    rows: Tensor | None = None  # (B, M) where its points are in the level before
    present: Tensor | None = None  # (B, M)


@register_backbone("igcn")
class IGCN(JetBackbone):
    def __init__(
        self,
        inputs: int = 3,
        depths: Sequence[int] = (3, 3, 2),
        growth: int = 32,
        width: int | None = 1024,
        neighbours: int = 32,
        radius: float = 0.25,
        rate: int = 4,
        fusion: Fusion = "post",
        aggregation: Aggregation = "max",
        pooling: Pooling = "max",
    ) -> None:
        """`depths` counts the layers at each level, and each adds `growth` channels. A last layer
        maps them all to `width`, unless that is None. A level keeps one point in `rate`.
        """
        super().__init__()
        require_choice("fusion", fusion, Fusion)
        require_choice("aggregation", aggregation, Aggregation)
        require_choice("pooling", pooling, Pooling)
        require_counts(0, depths=depths, width=width or 0)
        require_counts(first_depth=depths[0], growth=growth, neighbours=neighbours, rate=rate)
        if not radius > 0:
            raise InputError(f"radius is a number above 0, not {radius}")
        self.depths, self.neighbours, self.rate, self.pooling = depths, neighbours, rate, pooling
        # A ball then holds as many points at each level, by the paper's count: 0.25, 0.39, 0.63.
        self.radii = [radius * rate ** (level / 3) for level in range(len(depths))]
        self.dense_width = growth * sum(depths)
        self.layers = nn.ModuleList(
            InterpolatedConvolution(channels or inputs + 1, growth, fusion, aggregation)
            for channels in range(0, self.dense_width, growth)
        )
        self.last = (
            InterpolatedConvolution(self.dense_width, width, fusion, aggregation) if width else None
        )
        self.width = width or self.dense_width

    def build_graph(self, cells: Cells) -> list[Level]:
        levels = [Level(ball_query(cells, self.radii[0], self.neighbours))]
        for radius in self.radii[1:]:
            rows, present = farthest_points(cells, self.rate)
            cells = Cells(Jet(cells.points.detach()).pick(rows[..., None]).value, present)
            levels.append(Level(ball_query(cells, radius, self.neighbours), rows, present))
        return levels

    def features(self, cells: MovingCells, graph: list[Level]) -> Jet:
        cells, dense = self.dense_features(cells, graph)[-1]
        if self.pooling != "max":
            responses = self.last(dense, cells, graph[-1].balls) if self.last else dense
            return cells.averaged(responses, self.pooling)
        if self.last is None:
            return cells.max(dense)
        return self.last.strongest(dense, cells, graph[-1].balls)

    def dense_features(
        self, cells: MovingCells, graph: list[Level]
    ) -> list[tuple[MovingCells, Jet]]:
        """Each level's points, and at them the outputs of all layers so far."""
        # Absolute positions: relative ones alone would be blind to translation.
        dense = Jet.cat([cells.points, (squared_radii(cells.points) + 1e-8).power(0.5)])
        layers, levels = iter(self.layers), []
        for number, (depth, level) in enumerate(zip(self.depths, graph, strict=True)):
            if number:
                cells, dense = _pooled(cells, dense, graph[number - 1].balls, level)
            for _ in range(depth):
                layer = next(layers)
                output = layer(dense, cells, level.balls)
                dense = output if layer is self.layers[0] else Jet.cat([dense, output])
            levels.append((cells, dense))
        return levels


def _pooled(cells: MovingCells, dense: Jet, balls: Balls, level: Level) -> tuple[MovingCells, Jet]:
    assert level.rows is not None and level.present is not None
    rows = level.rows[..., None]
    kept = Balls(*(Jet(each).pick(rows).value for each in balls))
    weights = cells.weights.pick(rows) * level.present[..., None]
    return MovingCells(cells.points.pick(rows), weights, cells.faded), local_max(dense, cells, kept)
