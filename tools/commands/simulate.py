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
            help="Any of drift, bolted, shaft, sprayed, segmental, workings, hall, street, blank."
        ),
    ] = "drift",
    scanner: Annotated[str, Option(help="tripod, spinning or handheld.")] = "tripod",
    sites: Annotated[int, Option(min=1, help="How many of each kind.")] = 1,
    stations: Annotated[int, Option(min=2, max=8)] = 4,
    step: Annotated[float, Option(min=0.03, max=3, help="Degrees between beams.")] = 0.4,
    people: Annotated[int, Option(min=0, max=50, help="Passers-by in each scan.")] = 0,
    vehicles: Annotated[int, Option(min=0, max=4, help="Ones that move between scans.")] = 0,
    dust: Annotated[
        float, Option(min=0, max=0.5, help="Share of beams stopped in mid-air.")
    ] = 5e-4,
    wet: Annotated[float, Option(min=0, max=0.9, help="Share of surfaces with no return.")] = 0.0,
    seed: Annotated[int, Option(min=0, help="The first site's; the others count up.")] = 0,
) -> None:
    """Write simulated sites with exact poses, to train or test on.

    Example: pointlk simulate sites --kinds drift,segmental --sites 3
    """
    from ...data import simulation

    planned = {
        folder / f"{kind}-{scanner}-{number}": (kind, number)
        for kind in kinds.replace(",", " ").split()
        for number in range(seed, seed + sites)
    }
    if not planned:
        raise InputError("--kinds names no kind of site")
    for site, (kind, _) in planned.items():
        simulation.check_choice(kind, scanner)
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
        )
        with scratch_folder(folder) as scratch:  # a site appears whole or not at all
            pairs = simulation.write_site(scratch / site.name, scans, solvable=kind != "blank")
            (scratch / site.name).rename(site)
        print(f"{site}: {len(scans)} scans, {len(pairs)} overlapping pairs", flush=True)
