"""The tuned numbers of a comparison. A length is in metres, cylinder radii or tunnel widths."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CylinderConfig:
    radius_metres: float = 0.15  # unless the scans are too small, sparse or vast for it
    min_points_a_voxel: float = 5.0  # one radius wide, at the median point
    max_voxels: int = 140_000  # of that size in a large file, which bounds the memory
    voxel_radii: float = 0.25  # the scans are summed into voxels this wide
    core_spacing_radii: float = 0.5
    normal_radii: float = 2.0
    max_thickness_ratio: float = 0.22  # of a plane over its radius; a full ball has 0.38
    dust_voxels: float = 15.0  # of the alignment, from a scanner: within them dust is left out
    max_growth: float = 2.6  # of a ball or a cylinder, where the points are sparse
    max_change_metres: float = 1.0
    sparse_radii: tuple[float, float] = 0.5, 0.75  # between core points: from dense to sparse
    unsampled_relief_share: float = 0.25  # of its variance, which is an error where they are sparse
    min_facing_cosine: float = 0.0  # between the two surfaces, or they are a rib's two sides


@dataclass(frozen=True)
class OpenSpaceConfig:
    probe_radii: float = 2.0  # the size of the voxels that rays start from and strike
    probes_a_caster: int = 4  # only one of so many casts rays, and those around it follow
    rays: int = 12  # to each side
    max_ray_degrees: float = 60.0  # from the normal
    reach_probes: int = 80
    min_enclosed_share: float = 0.35  # of the rays that strike, below which a site is outdoors
    vote_radius_probes: float = 3.0
    stated_sensor_weight: float = 3.0  # beside a clear vote of the rays, which has 1
    fitted_sensor_weight: float = 0.5


@dataclass(frozen=True)
class CentreLineConfig:
    probes: int = 12_000  # about as many stand for the site, if they are fine enough
    max_probe_metres: float = 0.5
    step_widths: float = 0.25
    smoothing_widths: float = 4.0
    sectors: int = 16
    min_sector_share: float = 0.4  # of opposite sectors that a section must have both of
    max_size_change: float = 0.07  # from the sections around it, beyond which one is a junction
    min_length_widths: float = 1.5
    reach_widths: float = 1.0  # from the middle of a section, beyond which lies another passage
    min_share_in_reach: float = 0.8  # of the surface, for the site to count as one tunnel
    min_crown_share: float = 0.03  # of it within a sector of the crown, which a street lacks


@dataclass(frozen=True)
class SectionConfig:
    most: int = 60  # in a tunnel, unless their spacing is given
    side_degrees: float = 30.0  # either way from straight up, across or down
    max_tilt_degrees: float = 50.0  # of a normal on that side from the same direction
    min_points: int = 5


CYLINDERS, OPEN_SPACE = CylinderConfig(), OpenSpaceConfig()
CENTRE_LINE, SECTIONS = CentreLineConfig(), SectionConfig()
