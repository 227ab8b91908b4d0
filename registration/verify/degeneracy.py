"""Which motions the overlap really pins down, and how tightly."""

from dataclasses import dataclass

import numpy as np

from ..icp.gauss_newton import Motions, plane_rows
from ..icp.plane_pairs import Contact

# Agreement and significance that pin a direction: a few plain faces, or much faint relief.
PLAIN = 0.5, 2.0
FAINT = 0.3, 5.0
UNMISTAKABLE = 0.7, 7.0


@dataclass(frozen=True)
class Constraint:
    """Noisy normals seem to pin down a blank tube, but two scans' noise does not agree.

    So a motion counts as pinned only if the shapes that resist it are the same in both scans.
    """

    motions: Motions
    shared: np.ndarray  # (6, 6) the resistance to a twist that both scans agree on
    weakest: np.ndarray  # (6,) the twist that is resisted least
    stiffness: float  # its share of all resistance
    directions: np.ndarray  # (6, F) twists, from the least agreed on
    agreement: np.ndarray  # (F,) correlation between the scans' resistance to each
    significance: np.ndarray  # (F,)

    @classmethod
    def of(cls, contact: Contact, levelled: bool) -> "Constraint":
        motions, roots = contact.motions(levelled), np.sqrt(contact.weights)[:, None]
        rows = [
            plane_rows(contact.source.centroids, planes.normals) * roots
            for planes in (contact.source, contact.target)
        ]
        ours, theirs = (each @ motions.twists for each in rows)
        shared, total = ours.T @ theirs, (ours.T @ ours + theirs.T @ theirs) / 2
        # The floor keeps a perfect plane or tube, with no noise at all, from agreeing with itself.
        total += 1e-7 * total.trace() * np.eye(len(total))
        resistances, principal = np.linalg.eigh(total)
        whitening = principal / np.sqrt(resistances)
        agreement, axes = np.linalg.eigh(whitening.T @ (shared + shared.T) @ whitening / 2)
        axes = whitening @ axes
        products = (ours @ axes) * (theirs @ axes)
        significance = products.sum(0) / (np.linalg.norm(products, axis=0) + 1e-300)
        return cls(
            motions,
            (rows[0].T @ rows[1] + rows[1].T @ rows[0]) / 2,
            motions.twists @ principal[:, 0],
            float(resistances[0] / resistances.sum()),
            motions.twists @ (axes / np.linalg.norm(axes, axis=0)),
            agreement,
            significance,
        )

    @property
    def loose(self) -> np.ndarray:
        """(F,) which of `directions` nothing pins down."""
        plain = (self.agreement > PLAIN[0]) & (self.significance > PLAIN[1])
        return ~(plain | (self.agreement > FAINT[0]) & (self.significance > FAINT[1]))

    @property
    def unmistakable(self) -> bool:
        """Whether plenty of relief agrees, even in the direction where least does."""
        return bool(self.agreement[0] > UNMISTAKABLE[0] and self.significance[0] > UNMISTAKABLE[1])

    @property
    def free(self) -> np.ndarray:
        return self.directions[:, self.loose]

    @property
    def pinned(self) -> np.ndarray:
        return self.directions[:, ~self.loose]
