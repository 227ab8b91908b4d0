"""Aligning many scans at once. `survey` is the one call.

The `roster` joins the `job`'s stations to the new scans, which `workers` read and prepare. The
`scheduler` aligns the pairs that `candidates` suggests, and each becomes a `link`. The `pose_graph`
keeps the links whose `loops` close. The `datum` puts the stations in the job's frame, by their
`targets` if there is `control`, and the `solution` is one `adjustment` of all that was measured.
"""

from typing import TYPE_CHECKING

from ...data.lazy import lazy_names
from .job import Job
from .link import Basis
from .result import PointReport, Station, Survey
from .sources import files_of

if TYPE_CHECKING:
    from .api import survey
    from .roster import gather
else:  # only these need PyTorch
    __getattr__ = lazy_names(__name__, ".api", ".roster")

__all__ = ["Basis", "Job", "PointReport", "Station", "Survey", "files_of", "gather", "survey"]
