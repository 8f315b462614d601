"""Stage 6: the paper's counting experiment. Validation events choose the cut, test events count."""

from ...stats.errors import StatsError
from ...stats.jackknife import total
from ...stats.toys import Toys
from ...stats.variations import NOMINAL
from ...workflow.events import COLLISIONS, shard_count
from ...workflow.histogram_files import write_varied
from ...workflow.stages import Run
from .checks import check_weighting
from .counting import choose_cut, paper_like_cut
from .final_limit import publish_limit
from .measurement import Measurement
from .settings import Settings
from .sums import add_tallies, dijet_squares
from .taggers import REFERENCE
from .tallies import mass_edges
from .yields import Yields


def run(stage: Run[Settings]) -> None:
    """Save the yields and limits, or the reason why there is no limit."""
    has_data = shard_count(stage, COLLISIONS) > 0
    by_group, test, spectra, varied = add_tallies(stage, REFERENCE, sidebands=has_data)
    tuning = Yields(total(by_group), stage.settings)
    measurement = Measurement(stage.settings, test, varied, has_data=has_data)
    toys = Toys(stage.settings.limit.toys, stage.settings.seed, stage.pool.executor)
    cut = loose = paper_like_cut(tuning)
    try:
        measurement.check(stage.datasets)
        cut = choose_cut(tuning)
        measurement.check_bounded(cut)
        with_data = measurement.workspace_with_data(cut) if measurement.is_unblinded else None
        squares = dijet_squares(stage, REFERENCE, varied, cut)
        outcome = {
            "chosen": measurement.working_point(cut, toys),
            "paper_cut": measurement.working_point(loose, toys),
            "checks": check_weighting(measurement, cut, loose),
            "sidebands": measurement.sidebands(cut) if has_data else None,
            "mass": measurement.mass_spectra(spectra, squares[NOMINAL], cut),
            **publish_limit(stage, stage.public, toys, measurement.workspace(cut), with_data),
        }
        write_varied(stage.public, mass_edges(stage.settings), varied.histograms(cut, squares))
    except StatsError as error:
        outcome = {"unavailable": str(error)}
    stage.save({**outcome, "cutflow": measurement.cutflow(cut)})
