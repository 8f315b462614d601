"""Simulates the ``[samples]`` of a declared search, and lists them as datasets."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ....processors.errors import InputError
from ....processors.expressions.formula import PlacedError
from ....processors.paths import fingerprint
from ....processors.records import BOSON_IDS
from ....simulation import hepmc, pythia_settings
from ....simulation.campaign import Campaign
from ....simulation.lhe_decays import fit_decays
from ....simulation.lhe_survey import Survey, survey
from ....simulation.pythia_settings import SettingError, particle_of
from ....simulation.recipes import Collider, Pileup, Sample
from ...datasets import Dataset
from ...executors import Execution
from ...run_folder import DATASETS, exclusive, publish, refuse_foreign
from ...simulate import finish_campaign
from ..declaration import Declaration
from ..declaration.samples import DeclaredSample, DeclaredSimulation, at_mass

Listing = dict[str, Any]
"""The content of a dataset JSON."""
_BATCH_SIZE = 2000
"""Pythia's start takes a twentieth of such a batch."""
_RECIPE = "recipe"
"""The key of the metadata by which a rerun knows a finished sample without reading its source."""


@dataclass(frozen=True)
class Point:
    """A sample at one of its masses, which becomes a dataset."""

    section: str
    declared: DeclaredSample
    mass: float | None
    xsec: float | None

    @property
    def name(self) -> str:
        """The dataset's, which in a scan ends in the mass."""
        if len(self.declared.mass) < 2:
            return self.section
        return f"{self.section}_{self.mass:.12g}".replace(".", "p").replace("+", "")

    @property
    def process(self) -> str:
        """Its name in ``[processes]``."""
        return self.declared.process or self.section

    @property
    def file(self) -> Path | None:
        """The LHE or HepMC file."""
        file = self.declared.lhe or self.declared.hepmc
        return file and Path(at_mass(str(file), self.mass))

    def planned(self) -> Dataset:
        """Return its dataset, as far as that is known before it is simulated."""
        label = self.declared.slice or (None if self.xsec else self.name)
        return Dataset(
            self.name, (), self.process, xsec=self.xsec or 1, mass=self.mass, slice=label
        )

    def mistake(self, message: str, *keys: str | int) -> PlacedError:
        """Return the error for one of its settings."""
        return PlacedError(message, ("samples", self.section, *keys))


def points_of(declaration: Declaration) -> list[Point]:
    """Return the datasets that ``[samples]`` describes."""
    points: list[Point] = []
    for section, sample in declaration.samples.items():
        masses: Sequence[float | None] = sample.mass or [None]
        xsecs = sample.xsec if len(sample.xsec) > 1 else [*(sample.xsec or [None])] * len(masses)
        for mass, xsec in zip(masses, xsecs, strict=True):
            points.append(Point(section, sample, mass, xsec))
            _check_beside(points[-1], points[:-1])
    return points


def _check_beside(point: Point, others: Sequence[Point]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", point.section):
        raise point.mistake("A sample's name may have up to 100 letters, digits, _ and -.")
    if point.process.lower() == "data":
        raise point.mistake("The name data is for collisions. Give the sample another.")
    for other in others:
        if other.name.lower() == point.name.lower():
            raise point.mistake(f"Another sample is named {other.name} too. Rename one.")
        if (other.process, other.mass, _source(other)) == (
            point.process,
            point.mass,
            _source(point),
        ):
            raise point.mistake(
                f"It has the same process and source as {other.name}, so the cross-section would "
                "count twice. Remove it, and give that sample more events."
            )


def _source(point: Point) -> tuple[Path | None, list[str]]:
    return point.file, list(point.declared.settings_at(point.mass))


def simulate_points(
    points: Sequence[Point],
    declaration: Declaration,
    folder: Path,
    execution: Execution,
    *,
    keep_delphes: bool = False,
    check: Callable[[], None] = lambda: None,
) -> Listing:
    """Simulate what the folder lacks of some points, and return their part of its dataset JSON.

    ``check`` is called before the work starts, if there is any.
    """
    simulation, detector = declaration.simulation, _digest(declaration.simulation)
    recipes = {point.name: f"{detector}-{_recipe(point)}" for point in points}
    declared = {point.name for point in points_of(declaration)}
    refuse_foreign(folder, [DATASETS])
    with exclusive(folder):
        earlier = (
            json.loads((folder / DATASETS).read_bytes()) if (folder / DATASETS).exists() else {}
        )
        listing = {
            name: entry
            for name, entry in earlier.items()
            if name in declared and entry["metadata"].get(_RECIPE, "").startswith(detector)
        }
        finished = set() if keep_delphes else set(_finished(listing, recipes, folder))
        if missing := [point for point in points if point.name not in finished]:
            campaign = Campaign(
                [_checked_sample(point, simulation) for point in missing],
                collider_of(simulation),
                folder,
                seed=simulation.seed,
                keep_delphes=keep_delphes,
                batch_size=_BATCH_SIZE,
                matching_scale=simulation.matching_scale,
            )
            check()
            finish_campaign(campaign, execution)
            for point, entry in zip(missing, campaign.datasets().values(), strict=True):
                metadata = _metadata(point, entry["metadata"]) | {_RECIPE: recipes[point.name]}
                listing[point.name] = entry | {"metadata": metadata}
            publish(folder, {DATASETS: json.dumps(listing, indent=1)}, keep_others=True)
    return {name: listing[name] for name in recipes}


def collider_of(simulation: DeclaredSimulation) -> Collider:
    """Return the beams and the detector."""
    return Collider(
        energy=simulation.energy or Collider().energy,
        tune=simulation.tune,
        card=f"delphes_card_{simulation.detector}",
        track_resolution=Collider().track_resolution if simulation.detector == "ATLAS" else None,
        jet_radius=simulation.jet_radius,
        jet_algorithm=simulation.jet_algorithm,
    )


def _finished(listing: Listing, recipes: dict[str, str], folder: Path) -> Iterator[str]:
    for name, entry in listing.items():
        is_current = entry["metadata"][_RECIPE] == recipes.get(name)
        if is_current and all((folder / file).exists() for file in entry["files"]):
            yield name


def _recipe(point: Point) -> str:
    if point.file and not point.file.is_file():
        key = "lhe" if point.declared.lhe else "hepmc"
        raise point.mistake(f"There is no file {point.file}.", key)
    own_settings = point.declared.model_dump(exclude={"mass", "xsec"}, exclude_defaults=True)
    return _digest(
        [own_settings, point.mass, point.xsec, point.file and fingerprint(str(point.file))]
    )


def _digest(content: object) -> str:
    return hashlib.sha256(to_json(content)).hexdigest()[:12]


def _metadata(point: Point, generated: Listing) -> Listing:
    stated = {"mass": point.mass, "kfactor": point.declared.kfactor, "slice": point.declared.slice}
    cross_section = {"xsec": point.xsec} if point.xsec else generated
    given = {key: value for key, value in stated.items() if value}
    return {"process": point.process, "isMC": True, **cross_section, **given}


def _checked_sample(point: Point, simulation: DeclaredSimulation) -> Sample:
    """Return the recipe of a point, or raise if Pythia would not do what it says."""
    declared, energy = point.declared, collider_of(simulation).energy
    places = declared.settings_at(point.mass)
    settings = tuple(places)
    sample = Sample(
        name=point.name,
        events=declared.events or sys.maxsize,
        hard_process=() if point.file else settings,
        decays=settings if point.file else (),
        pileup=None if simulation.pileup is None else Pileup(mean=simulation.pileup),
        lhe_file=declared.lhe and point.file,
        hepmc_file=declared.hepmc and point.file,
    )
    try:
        if sample.lhe_file:
            _require_xsec(point, _check_lhe(sample, survey(sample.lhe_file), energy))
        elif not sample.hepmc_file:
            _require_xsec(point, pythia_settings.check_process(settings, energy))
        elif not (hepmc.summary(sample.hepmc_file, energy).xsec or point.xsec):
            raise InputError(f"{point.file} states no cross-section. Give xsec, in pb.")
    except SettingError as error:
        raise point.mistake(str(error), "pythia", places[error.line]) from None
    except InputError as error:
        raise point.mistake(str(error)) from None
    return sample


def _check_lhe(sample: Sample, file: Survey, energy: float) -> list[str]:
    """Return the forced decays whose branching fraction the file's cross-section will lack."""
    file.check_beams(energy)
    pythia_settings.check_shower(sample.decays)
    applied = fit_decays(sample, file).sample.decays
    if idle := [setting for setting in sample.decays if setting not in applied]:
        raise SettingError(
            f"This has no effect, since {file.path} leaves no such particle undecayed.", idle[0]
        )
    return [
        setting
        for setting in sample.decays
        if pythia_settings.rewrites_decays(setting)
        or (pythia_settings.switches_decays(setting) and particle_of(setting) not in BOSON_IDS)
    ]


def _require_xsec(point: Point, uncounted: Sequence[str]) -> None:
    if uncounted and point.xsec is None:
        raise SettingError(
            "The generated cross-section does not hold the branching fraction of this decay. Give "
            "the sample an xsec in pb that does.",
            uncounted[-1],
        )
