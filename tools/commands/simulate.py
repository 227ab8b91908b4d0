"""`pointlk simulate`: sites with exact poses."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...data import InputError
from ...data.output import scratch_folder


def simulate(
    folder: Annotated[Path, Argument(help="Gets one folder for each site.")],
    kinds: Annotated[
        str,
        Option(
            help="Any of drift, bolted, heading, shaft, sprayed, ribbed, lagged, segmental, "
            "niches, cabinets, vertical, workings, hall, street, blank. Or any of room, object, "
            "trees, terrain, campus: these bring their own sensor, and take only --sites, "
            "--stations and --seed."
        ),
    ] = "drift",
    scanner: Annotated[str, Option(help="tripod, spinning or handheld.")] = "tripod",
    sites: Annotated[int, Option(min=1, help="How many of each kind.")] = 1,
    stations: Annotated[int, Option(min=1, help="How many on each visit.")] = 4,
    visits: Annotated[
        int | None, Option(min=1, help="By default 1, or 2 with --changes.", show_default=False)
    ] = None,
    changes: Annotated[
        str,
        Option(
            help="Between visits: any of face, muck, shotcrete, convergence, plant, paint, wet; "
            "or all."
        ),
    ] = "",
    carrier: Annotated[
        str | None, Option(help="A trolley, vehicle or operator that stays beside the scanner.")
    ] = None,
    errors: Annotated[
        bool, Option("--errors", help="Give each visit's scanner its own errors, and mixed pixels.")
    ] = False,
    step: Annotated[float, Option(min=0.03, max=3, help="Degrees between beams.")] = 0.4,
    people: Annotated[int, Option(min=0, max=50, help="Passers-by in each scan.")] = 0,
    vehicles: Annotated[int, Option(min=0, max=4, help="Ones that move between scans.")] = 0,
    dust: Annotated[
        float, Option(min=0, max=0.5, help="Share of beams stopped in mid-air.")
    ] = 5e-4,
    wet: Annotated[float, Option(min=0, max=0.9, help="Share of surfaces with no return.")] = 0.0,
    stains: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="RMS of the walls' log reflectance; 0 is fresh paint. By default 0.03 to 0.3.",
            show_default=False,
        ),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The first site's; the others count up.")] = 0,
) -> None:
    """Write simulated sites with exact poses, to train or test on.

    Example: pointlk simulate sites --kinds drift,segmental --sites 3

    Example: pointlk simulate sites --kinds heading --changes face,shotcrete --errors

    Example: pointlk simulate sites --kinds room,object,terrain --sites 5
    """
    from ...data import simulation

    stems = {
        kind: kind if kind in simulation.SENSOR_KINDS else f"{kind}-{scanner}"
        for kind in kinds.replace(",", " ").split()
    }
    planned = {
        folder / f"{stem}-{number}": (kind, number)
        for kind, stem in stems.items()
        for number in range(seed, seed + sites)
    }
    if not planned:
        raise InputError("--kinds names no kind of site")
    named = changes.replace(",", " ").split()
    visits = visits or (2 if named else 1)
    if stations * visits < 2:
        raise InputError("one scan makes no pair: ask for more --stations or --visits")
    for site, (kind, _) in planned.items():
        simulation.check_choice(kind, scanner, carrier, sensors=True)
        simulation.choose_changes(kind, named, visits)
        if site.exists():
            raise InputError(f"{site}: already exists; choose another folder or --seed")
    folder.mkdir(parents=True, exist_ok=True)
    for site, (kind, number) in planned.items():
        scans = simulation.simulate(
            kind,
            number,
            stations=stations,
            scanner=scanner,
            step=step,
            people=people,
            vehicles=vehicles,
            dust=dust,
            wet=wet,
            visits=visits,
            changes=named,
            carrier=carrier,
            errors=errors,
            stains=stains,
        )
        solvable = kind not in simulation.REPEATING or stains != 0
        with scratch_folder(folder) as scratch:  # a site appears whole or not at all
            pairs = simulation.write_site(scratch / site.name, scans, solvable)
            (scratch / site.name).rename(site)
        print(f"{site}: {len(scans)} scans, {len(pairs)} overlapping pairs", flush=True)
