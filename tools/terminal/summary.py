"""A result as a few lines for a terminal."""

import numpy as np

from ...registration import Ground, Result, Scanner, Uncertainty


def summary_lines(result: Result) -> list[str]:
    first, *more = result.reasons
    overlap, movement = result.overlap, result.movement
    rows = [("overlap", f"{overlap.source:.0%} of the source, {overlap.target:.0%} of the target")]
    if result.ground:
        rows.append(("ground", describe_ground(result.ground)))
    if fit := result.residuals:
        text = f"RMS {fit.rms_mm:.1f} mm, median {fit.median_mm:.1f} mm, 95% {fit.p95_mm:.1f} mm"
        rows.append(("residuals", text))
    if result.uncertainty:
        rows.append(("weakest", describe_weakest(result.uncertainty)))
    rows.append(
        ("movement", f"{movement.degrees:.3f} degrees, {movement.metres:.4f} m at the centre")
    )
    if result.scanner:
        rows.append(("scanner", describe_scanner(result.scanner)))
    rows += [
        (
            "rival",
            f"{rival.metres_apart:.2f} m and {rival.degrees_apart:.1f} degrees from this pose",
        )
        for rival in result.rivals
    ]
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in result.seconds.items())
    rows.append(("seconds", f"{sum(result.seconds.values()):.2f} ({stages})"))
    matrix = [" ".join(map(repr, row)) for row in result.transform.tolist()]
    heading = "transform" if result.status == "aligned" else "best guess, not to be relied on"
    return [
        f"{result.status}: {first}",
        *(f"  {reason}" for reason in more),
        *(f"{label:<11}{text}" for label, text in rows),
        f"{heading} (source into target):",
        *matrix,
    ]


def describe_weakest(uncertainty: Uncertainty) -> str:
    weakest = uncertainty.weakest
    axis = ", ".join(f"{value:.2f}" for value in np.round(weakest.axis, 2) + 0.0)
    motion = "a shift along" if weakest.kind == "shift" else "a turn about"
    if weakest.bound_mm is None:
        return f"{motion} ({axis}), which the scans do not pin down"
    return f"{motion} ({axis}), good to {weakest.bound_mm:.2f} mm (95%)"


def describe_ground(ground: Ground) -> str:
    return f"{ground.stable:.0%} stable, {ground.moved:.0%} moved, {ground.different:.0%} different"


def describe_scanner(scanner: Scanner) -> str:
    digits = 2 if scanner.estimated else 4
    place = ", ".join(f"{value:z.{digits}f}" for value in scanner.position)
    text = f"at ({place})" + (", estimated from the points" if scanner.estimated else "")
    if scanner.bearing_degrees is None:
        return text
    return f"{text}, bearing {round(scanner.bearing_degrees, 3) % 360:.3f} degrees"
