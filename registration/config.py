"""The tuned numbers, in one group for each stage.

Lengths are in working voxels unless a name says otherwise. Sizes that trained weights depend on,
such as a patch's or an LK cell's, are not settings: they stand beside the code that cuts them.
"""

from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class SurfaceConfig:
    normal_radius_voxels: float = 1.0
    max_normal_radius_voxels: float = 4.5  # the ball grows to this where points are sparse
    max_flat_ratio: float = 0.15  # a flat patch's thickness over its radius
    min_flat_density_share: float = 0.33  # of the density that the sensor gives a surface there
    min_density_share: float = 0.04  # below this, it is dust


@dataclass(frozen=True)
class SensorConfig:
    """A sensor sees all of its own scan, so the share that is hidden from a place tests it."""

    min_points: int = 500
    max_hidden_share: float = 0.13  # from the place that the file gives
    max_fitted_hidden_share: float = 0.078  # from a place that was fitted
    refine_between_shares: tuple[float, float] = (0.03, 0.16)
    refine_steps_voxels: tuple[float, ...] = (3, 3, 1.5, 1.5, 0.7, 0.7)
    min_explained_share: float = 0.03  # of the densities' variance, by the sensor's falloff
    max_fit_error_ranges: float = 0.2  # in the scan's median ranges


@dataclass(frozen=True)
class SearchConfig:
    queries: int = 1000  # keypoints of the smaller scan; the larger one keeps all of its own
    turned_queries: int = 500  # the same where there is no up axis, each at every turn
    matches_per_query: int = 3
    first_pass_keypoints: tuple[int, int] = (700, 400)  # of the larger scan and the smaller
    first_pass_min_points: int = 3000  # on a smaller surface it saves nothing
    mirror_keypoints: tuple[int, int] = (700, 200)
    seeds: int = 800  # the surest matches, each of which gives a pose to vote on
    length_tolerance_voxels: float = 1.8
    tiers: tuple[int, ...] = (48, 80)  # poses; among repeating columns the true one may come late
    other_place_voxels: float = 4.5  # votes from further away are a rival's
    max_rival_share: float = 0.37  # of the votes of a clear winner


@dataclass(frozen=True)
class WeakDirectionConfig:
    # The search is made if the best pose is beyond any of these...
    max_violation_ratio: float = 0.06
    min_left_share: float = 0.3  # of what faces along the site, outside the firmest stretch
    max_normalised_residual: float = 0.8  # this and the next where the overlap is...
    min_stable_share: float = 0.75
    long_variance_ratio: float = 2.5  # ...this long for its width
    # ...or has a weak direction, unless it won the vote clearly, on distinctive relief.
    max_eigenvalue_share: float = 0.02
    hiding_residual: float = inf  # the normalised residual from which noise may hide one

    free_eigenvalue_share: float = 0.002  # below which a second direction is as free as the first
    plane_radius_voxels: float = 7.0  # of the planes that give the direction: wider than a bay
    spacing_voxels: float = 3.0  # between the poses that ICP starts from
    distances_voxels: tuple[float, ...] = (2, 1.5, 1, 1)  # of that ICP
    poses_per_stride: int = 4
    stride_distances_voxels: tuple[float, ...] = (2.5, 1)  # of the ICP that keeps to the way
    max_strides: int = 54
    min_overlap_share: float = 0.03
    samples: int = 300  # by normal-space weight, which fall on cabinets and steel sets
    even_icp_samples: int = 100  # these fall on the rock between them...
    even_samples: int = 500  # ...as do these, which score its relief
    kept: int = 5
    kept_by_reflectance: int = 2


@dataclass(frozen=True)
class RestartConfig:
    """For LK on whole clouds. Agreement is the share of the channels that are the same in both."""

    max_rounds: int = 10
    starts: int = 14  # in each round, run for...
    first_steps: int = 4
    survivors: int = 3  # ...and the best of them go on for...
    last_steps: int = 10
    turn_radians: float = 0.45  # of a typical perturbation
    shift_radii: float = 0.3
    weak_shift_radii: float = 0.4  # further, along the motion that the features see least
    sweep_radii: float = 1.4  # along that motion alone, for a body of revolution
    symmetric_agreement: float = 0.67  # short of a copy, only a body of revolution reaches this
    enough_agreement: float = 0.5  # above this, a round that gains less than...
    min_gain: float = 0.01  # ...this is the last


@dataclass(frozen=True)
class PointFitSchedule:
    """One run of point-to-point ICP on an object."""

    samples: int  # of each cloud
    deviations_spacings: tuple[float, ...]  # of each step's Gaussian weights
    turn_cost: float = 0.05  # by which its poses are then ordered: see `PointFitConfig`


@dataclass(frozen=True)
class PointFitConfig:
    """For an object's best guess. A spacing is the mean distance between nearest neighbours."""

    leader: PointFitSchedule = PointFitSchedule(2048, (1,) * 6)  # finer, it would fit the noise
    rough: PointFitSchedule = PointFitSchedule(64, (2, 2, 2, 1.5, 1.5), 0.3)  # for all found
    kept_turns: int = 10
    same_turn_degrees: float = 6.0
    turns: PointFitSchedule = PointFitSchedule(256, (1.5,) * 3 + (1,) * 7)
    shifts: int = 2  # that the vote gives for each turn
    bin_spacings: float = 0.8
    shifted: PointFitSchedule = PointFitSchedule(256, (1,) * 3 + (0.7,) * 5)
    finalists: int = 12
    final: PointFitSchedule = PointFitSchedule(2048, (0.7,) * 6)
    close_spacings: float = 0.5  # the deviations by which finalists agree...
    overlap_spacings: float = 2.0  # ...and overlap
    overlap_discount: float = 0.4
    # These two are in the log of the agreement.
    margin: float = 0.1  # which the best of many poses gains by chance
    turn_cost: float = 0.03  # at the expected turn, and growing with its square
    aligned_within_spacings: float = 1.0  # of the guess, an aligned pose stays as it is
    planes_within_spacings: float = 0.25  # of the guess, ICP on planes has the last word


@dataclass(frozen=True)
class LKConfig:
    whole_steps_from_afar: int = 20
    whole_steps_from_nearby: int = 12
    cell_steps_from_afar: int = 6  # in each of three passes
    cell_steps_from_nearby: int = 2
    range_voxels: float = 22.5  # how far LK can bring a pose: the radius of a wide cell
    max_object_points: int = 10_000  # clouds up to this size, as one cell each, are objects
    restarts: RestartConfig = RestartConfig()


@dataclass(frozen=True)
class Schedule:
    """One run of ICP: steps on nearest points, then rounds on plane pairs."""

    samples: int = 0
    distances_voxels: tuple[float, ...] = ()  # the correspondence distance of each step
    planes: int = 0
    max_rounds: int = 0
    final: bool = False


@dataclass(frozen=True)
class PlanePairConfig:
    """Where planes are fitted, and the variance of the residual between two of them."""

    min_radius_voxels: float = 0.55
    max_radius_voxels: float = 2.4
    min_count: int = 12  # with fewer, the scans do not touch
    lone_point_ratio: int = 20  # at most one pair in this many is a lone point of each scan
    min_incidence_cosine: float = 0.3  # from which a sensor is surely on one side of a plane
    max_edge_degrees: float = 10.0  # planes that differ by more lie across an edge
    calibration_voxels: float = 0.004  # by which even a fine scanner bends a surface
    slope_error_radii: float = 0.7  # for each radian between the two normals
    thickness_error_ratio: float = 2.8  # for each unit of difference in thickness
    offset_scale_radii: float = 0.15  # a sideways offset that doubles the variance
    cauchy_deviations: float = 2.4


@dataclass(frozen=True)
class ICPConfig:
    from_afar: Schedule = Schedule(1000, (4, 4, 4, 3, 3, 3, 2, 2, 2, 1.5, 1.5, 1, 1))
    from_nearby: Schedule = Schedule(300, (2.5, 2, 1.5, 1))
    finalist: Schedule = Schedule(1000, (1.5, 1, 1), planes=1000, max_rounds=2)
    close_rival: Schedule = Schedule(planes=5000, max_rounds=20)
    winner: Schedule = Schedule(planes=20_000, max_rounds=20, final=True)
    min_normal_cosine: float = 0.7  # between the normals of one surface in two scans
    converged_voxels: float = 0.03  # after a round that moves less, the planes would be the same
    max_retry_residual_ratio: float = 0.8  # for a second run of ICP to replace the first
    planes: PlanePairConfig = PlanePairConfig()


@dataclass(frozen=True)
class FreeSpaceConfig:
    on_surface_voxels: float = 0.25
    on_surface_gaps: float = 3.0  # or this many times the median gap, at a clear winner
    margin_tolerances: float = 2.0  # beyond which a sample is in free space
    presumed_share: float = 0.003  # the violation that any pose is charged with
    screening_samples: int = 400
    samples: int = 2500


@dataclass(frozen=True)
class DegeneracyConfig:
    """Each is a correlation between the two scans' Jacobians, and its significance."""

    observable_by_faces: tuple[float, float] = (0.5, 2.0)
    observable_by_faint_relief: tuple[float, float] = (0.3, 5.0)
    distinctive: tuple[float, float] = (0.7, 7.0)


@dataclass(frozen=True)
class ChangeConfig:
    """How a site may have changed between two scans. Errors are normalised residuals."""

    stretch_voxels: float = 64.0  # whatever is put up, moved or dug out fits within this
    max_left_share: float = 0.2  # of a motion's information outside a stretch, if it rests on that
    max_violations_left: float = 0.3  # outside the stretch, for it to count as changed
    max_different_share: float = 0.5  # of the overlap, beyond which it takes landmarks
    max_bare_slope: float = 0.02  # of a lining along the tunnel, at the median
    min_landmarks: int = 3  # to decide, and at least twice as many as speak for a rival
    landmark_spacing_voxels: float = 20.0  # nearer to each other, they count as one
    landmark_radius_voxels: float = 4.0  # within which a landmark must have...
    min_landmark_samples: int = 3  # ...this many samples
    place_voxels: float = 16.0  # of tunnel, for each vote on the position along it
    cell_voxels: float = 8.0
    min_cell_pairs: int = 5
    min_stable_share: float = 0.25  # of the cells
    offset_ratio: float = 6.0  # a cell has moved beyond this many times those cells' offsets...
    min_offset_voxels: float = 0.017  # ...plus this
    noise_error: float = 0.5  # in a cell, up to which its relief agrees
    different_ratio: float = 2.0  # times the stable cells' error, from which a cell differs
    clearly_ratio: float = 1.7  # between a cell's errors at two poses
    worse_cell_weight: float = 0.5  # as a site does change
    slide_voxels: float = 2.0  # by which a pose is slid, to see that a cell has relief at all
    min_relief_score: float = 10.0  # in cells, to single a pose out

    @property
    def telling_relief_score(self) -> float:
        """That speaks for a pose, or against it, without deciding."""
        return self.min_relief_score / 2


@dataclass(frozen=True)
class ReflectanceConfig:
    searched: int = 8  # poses that the search gives for each up axis
    rough_samples: int = 3000
    finalists: int = 3
    chance_deviations: float = 4.0  # the likeness that the best of thousands of poses has by chance

    wide_steps: int = 3
    probe_radii: float = 0.18  # of a cell, to either side
    probe_cells: int = 128
    min_step_share: float = 0.1  # of the way back from there, for LK to see a direction
    fine_steps: int = 2
    inflation: float = 1.5  # of the deviations, set on simulated sites
    conflict_deviations: float = 3.0  # between where shape and reflectance put a pose
    max_deviation_voxels: float = 0.12  # for a direction to count as settled

    samples: int = 8000
    radius_voxels: float = 1.4  # within which a sample's contrast is averaged
    cell_voxels: tuple[float, float] = (7, 15)  # the least and the most
    wanted_cells: int = 25
    min_cell_samples: int = 12
    slides_voxels: tuple[float, float, float] = (5, 25, 0.7)  # first, last and step
    peaks: int = 2  # of the slides each way
    min_chances: int = 5  # other poses that a cell is compared at
    margin: float = 0.08  # by which its correlation must beat theirs, as Fisher's z
    min_cells: int = 3  # that match, beyond...
    chance_share: float = 0.1  # ...this share of those compared
    min_baseline_voxels: float = 5.0  # between the two scanners
    scales_voxels: tuple[float, float] = (0.7, 1.6)  # the radii of the fine stains and the broad
    min_shared: float = 0.62  # of the stains at either scale


@dataclass(frozen=True)
class RankingConfig:
    favoured: int = 3  # of the search's poses are verified first, if they have...
    favoured_vote_share: float = 0.6  # ...this share of the winner's votes
    finalists: int = 7
    max_violation_ratio: float = 0.3  # above this, a pose is not worth refining
    same_pose_voxels: float = 1.5
    other_pose_degrees: float = 30.0  # a turn that makes another pose, however near
    converges_within_voxels: float = 0.5  # so near a verified pose, another would end the same
    min_normalised_residual: float = 0.4  # below this a fit is no better...
    chance_violation_ratio: float = 0.005  # ...nor far below this
    rival_cost_ratio: float = 2.5
    close_rival_residual_ratio: float = 1.3  # between poses that rest on the same surfaces


@dataclass(frozen=True)
class VerdictConfig:
    min_confirmed_share: float = 0.03
    max_violation_ratio: float = 0.12
    max_normalised_residual: float = 6.0
    max_noise_residual: float = 1.0  # the normalised residual up to which gaps are noise
    min_relief_correlation: float = 0.5  # that a pose with larger gaps must show
    max_cost_per_confirmed: float = 0.37  # for such a pose: its cost over its confirmed share
    sure_cost_per_confirmed: float = 0.15  # the same for any pose, below which the search ends
    outweighed_share: float = 0.6  # of what one pose confirms, below which another is far behind
    similar_residual_ratio: float = 3.0
    max_unrefined_shift_voxels: float = 0.15
    max_tilt_degrees: float = 0.25  # between scans that are said to be levelled
    max_scale_excess: float = 0.004  # by which one scan may be larger than the other...
    scale_deviations: float = 6.0  # ...less this many deviations: a warped map's cells err alike
    imperfect_cost: float = 0.012  # below this, no other pose could fit far better


@dataclass(frozen=True)
class PriorConfig:
    distance_tolerance_share: float = 0.05
    min_distance_tolerance_metres: float = 0.5
    max_turn_degrees: float = 45.0  # from a pose whose accuracy is stated
    object_turn_degrees: float = 60.0  # by which an object is expected to have turned


@dataclass(frozen=True)
class CovarianceConfig:
    inflation: float = 1.6  # set on simulated sites, as are the next two
    bias_share: float = 0.5
    distortion_ratio: float = 1.6


@dataclass(frozen=True)
class Config:
    surface: SurfaceConfig = SurfaceConfig()
    sensor: SensorConfig = SensorConfig()
    search: SearchConfig = SearchConfig()
    weak_direction: WeakDirectionConfig = WeakDirectionConfig()
    lk: LKConfig = LKConfig()
    icp: ICPConfig = ICPConfig()
    point_fit: PointFitConfig = PointFitConfig()
    free_space: FreeSpaceConfig = FreeSpaceConfig()
    degeneracy: DegeneracyConfig = DegeneracyConfig()
    change: ChangeConfig = ChangeConfig()
    reflectance: ReflectanceConfig = ReflectanceConfig()
    ranking: RankingConfig = RankingConfig()
    verdict: VerdictConfig = VerdictConfig()
    prior: PriorConfig = PriorConfig()
    covariance: CovarianceConfig = CovarianceConfig()

    def for_objects(self) -> "Config":
        """An object does not change, and has no repeating columns or steel sets.

        It has so few points that any noise can hide that it is free to turn.
        """
        search = replace(self.search, tiers=self.search.tiers[:1])
        change = replace(
            self.change,
            stretch_voxels=0.0,
            place_voxels=0.0,
            cell_voxels=inf,
            min_offset_voxels=inf,
        )
        weak_direction = replace(self.weak_direction, plane_radius_voxels=4.0, hiding_residual=0.01)
        return replace(self, search=search, weak_direction=weak_direction, change=change)


DEFAULTS = Config()
