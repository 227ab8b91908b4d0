"""Every pair in plan on one sheet, as in Figure 10 of the IGCN paper."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from ...data import Cloud
from ..terminal.columns import printable
from ..viewing.plots import Palette, add_legend, draw_pair
from ..viewing.thinning import thin
from .run import ScoredPair

COLUMNS = 6
PANEL_INCHES = 3.0, 2.3
PANEL_POINTS = 6000  # of each scan


@dataclass
class Sheet:
    """Keeps a few points of each pair, so that no scan is read twice."""

    panels: list[tuple[ScoredPair, np.ndarray, np.ndarray]] = field(default_factory=list)

    def add(self, scored: ScoredPair, source: Cloud, target: Cloud) -> None:
        few = [thin(cloud, PANEL_POINTS).copy() for cloud in (source, target)]
        self.panels.append((scored, few[0], few[1]))

    def figure(self, palette: Palette) -> Figure:
        """The first method's results."""
        columns = min(COLUMNS, len(self.panels))
        rows = -(-len(self.panels) // columns)
        width, height = PANEL_INCHES
        size = max(columns, 2) * width, rows * height + 0.7
        figure = Figure(figsize=size, layout="constrained")
        method = next(iter(self.panels[0][0].trials))
        figure.suptitle(printable(str(method)), parse_math=False)
        for place, (scored, source, target) in enumerate(self.panels, 1):
            axes, trial = figure.add_subplot(rows, columns, place), scored.trials[method]
            draw_pair(axes, source, target, trial.transform, palette=palette, with_source=True)
            assert trial.error
            errors = f"{trial.error.rotation_mdeg:,.1f} mdeg, {trial.error.centre_mm:,.1f} mm"
            lines = scored.site.name, scored.name, f"{trial.outcome}: {errors}"
            axes.set_title(
                "\n".join(map(printable, lines)),
                fontsize=9,
                fontweight="normal" if trial.is_right() else "bold",
                parse_math=False,
            )
            axes.set(xticks=[], yticks=[], anchor="N")
        add_legend(figure, dict(zip(("target", "source", "source, moved"), palette, strict=True)))
        return figure
