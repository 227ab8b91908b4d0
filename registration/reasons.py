"""Why a verdict is what it is. Code tests the `Reason`; people read its wording."""

from enum import StrEnum, auto
from typing import NamedTuple


class Reason(StrEnum):
    # aligned
    SURFACES_AGREE = auto()
    REFLECTANCE_AGREES = auto()
    CHOSEN_BY_POSE = auto()
    HELD_BY_POSE = auto()
    CHOSEN_BY_DISTANCE = auto()
    # ambiguous
    DEGENERATE = auto()
    ONE_PLACE = auto()
    RIVAL = auto()
    NONE_NEAR_POSE = auto()
    NONE_AT_DISTANCE = auto()
    NEEDS_PRIOR = auto()
    NEEDS_POSE = auto()
    NEEDS_ACCURACY = auto()
    NEEDS_BETTER_POSE = auto()
    # failed
    NO_OVERLAP = auto()
    FREE_SPACE_VIOLATED = auto()
    SHAPES_DIFFER = auto()
    BETTER_POSE = auto()
    NOT_CONVERGED = auto()
    NOT_LEVEL = auto()
    # faults of the input, with either
    MIRRORED = auto()
    SCALES_DIFFER = auto()
    SIZES_DIFFER = auto()
    NO_HEIGHTS = auto()
    FLAT = auto()
    # of what the user asked for or gave
    ABOVE_TOLERANCE = auto()
    PAIR_LEFT_OUT = auto()


WORDING = {
    Reason.SURFACES_AGREE: "the surfaces agree, and no other pose comes close",
    Reason.REFLECTANCE_AGREES: "the stains and marks on the surfaces agree, and at no other pose",
    Reason.CHOSEN_BY_POSE: "several poses fit the scans; this is the one next to the given pose",
    Reason.HELD_BY_POSE: "{} is not pinned down by the scans, and stays as it was given",
    Reason.CHOSEN_BY_DISTANCE: "several poses fit the scans; the given distance chose this one",
    Reason.DEGENERATE: "{} is not pinned down",
    Reason.ONE_PLACE: "one place alone fixes the position, and what stands there may have moved",
    Reason.RIVAL: "the two best poses are {}",
    Reason.NONE_NEAR_POSE: "the given pose is near none that fits",
    Reason.NONE_AT_DISTANCE: "no pose that fits has the given distance",
    Reason.NEEDS_PRIOR: (
        "to settle it, give a pose with its accuracy (--init, --init-within), three or more point "
        "pairs (--point-pairs) or the distance between the stations (--distance)"
    ),
    Reason.NEEDS_POSE: (
        "the distance does not tell which way round the scans stand: add a rough pose (--init)"
    ),
    Reason.NEEDS_ACCURACY: "the given pose counts as rough: say how good it is (--init-within)",
    Reason.NEEDS_BETTER_POSE: "to tell them apart, a given pose must be good to {:.2f} m",
    Reason.NO_OVERLAP: "the scans share next to no surface",
    Reason.FREE_SPACE_VIOLATED: "too much of one scan stands where the other found open space",
    Reason.SHAPES_DIFFER: (
        "the surfaces differ in shape: they stay {:.1f} mm apart, more than noise explains"
    ),
    Reason.BETTER_POSE: "another pose, {}, fits far better",
    Reason.NOT_CONVERGED: "the pose is close, but refining would move it {:.0f} mm",
    Reason.NOT_LEVEL: "the scans are not level: they differ by {:.2f} degrees",
    Reason.MIRRORED: (
        "the source's mirror image fits better: one scan may have northing and easting swapped, "
        "or an axis reversed"
    ),
    Reason.SCALES_DIFFER: (
        "the source is at least {:.1%} {} than the target, so no rigid pose fits: check both scales"
    ),
    Reason.SIZES_DIFFER: (
        "the {} is about {:,.0f} times the size of the {}: are they in different units?"
    ),
    Reason.NO_HEIGHTS: "every point of the {} has the same z: a drawing has no surfaces to align",
    Reason.FLAT: "the {} is one flat surface, which fixes no position or heading on it",
    Reason.ABOVE_TOLERANCE: "the position's 95% bound is {}, and the tolerance is {:g} mm",
    Reason.PAIR_LEFT_OUT: "point pair {} is {:.2f} m off the pose of the others, and was left out",
}


class Finding(NamedTuple):
    """A reason, with the figures that its wording takes."""

    reason: Reason
    details: tuple[object, ...] = ()

    def __str__(self) -> str:
        return WORDING[self.reason].format(*self.details)
