"""Aligning many scans at once. `survey` is the one call.

`sources` and `stations` read and prepare the scans. The `scheduler` chooses pairs, and each
alignment becomes a `link` in the `link_cache`. The `pose_graph` keeps the links whose `loops`
close, and the `adjustment` gives the poses that suit them best.
"""

from .api import survey
from .link import Basis
from .result import Survey
from .sources import gather

__all__ = ["Basis", "Survey", "gather", "survey"]
