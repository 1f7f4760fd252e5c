"""The default method of `sample`: the simplest one that mixes on the model at its temperature."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..exact.tractability import AFFORDABLE_ENTRY_COUNT, has_small_junction_tree
from ..structure.lowered import Lowered
from ..structure.modes import needs_mixing_test
from ..structure.symmetry import find_interaction_symmetry, find_label_symmetry
from .block_gibbs import find_blocks
from .choosing import cluster_bonds
from .factory import SamplerConfig
from .mixing import MIN_WINDOW, MixingReport, MixingTest
from .overdispersed import NEGLIGIBLE_LOG_WEIGHT, Starts, supports_exact_starts
from .tempering import suits_tempering
from .walls import walled_in

GIBBS = SamplerConfig("gibbs")
_MAX_DIRECT_EXACT_SIZE = 256  # Variables. Exact draws of fewer cost less than testing the chains.
_MAX_TESTED_LABELS = 2**23  # Variables × labels. For more, the shortest test takes over ten seconds.
_FAST_MIXING_TIME = 30  # Sweeps. A method with a shorter autocorrelation time ends the search.
_MAX_WINDOW = 2**13
_MAX_COST = 1e9  # Of testing one method.
_MAX_TEMPERING_COST = 2e9
_MAX_SLOW_CHAIN_COUNT = 8  # For the methods whose chains cost the most.
_MAX_DISORDERED_MAGNETIZATION = 0.6
_MAX_DISORDERED_SUSCEPTIBILITY = 16  # N m², which is about the autocorrelation time of the sign.
_MAX_GIBBS_SUSCEPTIBILITY = 128


@dataclass(frozen=True)
class Selection:
    config: SamplerConfig
    report: MixingReport | None = None  # If the method was tested.


def select_method(test: MixingTest) -> Selection:
    """An ordinary ferromagnet gets Gibbs sampling here, and `select_ferromagnet_method` after its burn-in."""
    lowered = test.lowered
    if not needs_mixing_test(lowered, test.temperature):
        return Selection(GIBBS)
    if lowered.domain.size <= _MAX_DIRECT_EXACT_SIZE and has_small_junction_tree(lowered, test.temperature):
        return Selection(SamplerConfig("exact"))
    if lowered.domain.size * lowered.labels.most > _MAX_TESTED_LABELS:
        return Selection(GIBBS if test.symmetry.is_trivial else GIBBS.add_flips())
    if report := test.run_monotone(GIBBS, 4 * MIN_WINDOW, _MAX_COST):
        return Selection(GIBBS, report)
    starts = test.draw_starts()
    # Exact draws are the alternative to a slow Gibbs sampler, if there are any, so its test may be short.
    is_narrow = supports_exact_starts(lowered, test.temperature)
    reports = [test.run(GIBBS, starts, 4 * MIN_WINDOW if is_narrow else _MAX_WINDOW, _MAX_COST)]
    if walled_in(lowered, test.workers):
        reports[0] = replace(reports[0], is_mixed=False)
    if not _mixes_fast(reports[0]) and (
        is_narrow or has_small_junction_tree(lowered, test.temperature, AFFORDABLE_ENTRY_COUNT)
    ):
        return Selection(SamplerConfig("exact"))
    for config in _generate_alternatives(test, reports):
        max_cost = _MAX_TEMPERING_COST if config.method == "tempering" else _MAX_COST
        reports.append(test.run(config, _select_starts(reports[0], starts), _MAX_WINDOW, max_cost))
    best = _select_best_report(lowered, reports)
    needs_flips = best.is_symmetry_broken and best.config.method != "swendsen-wang"
    return Selection(best.config.add_flips() if needs_flips else best.config, best)


def select_ferromagnet_method(lowered: Lowered, temperature: float, order_parameter: float) -> SamplerConfig:
    """The method for an ordinary ferromagnet, given its mean |m| in equilibrium."""
    if not _is_ordered(lowered, order_parameter, _MAX_DISORDERED_SUSCEPTIBILITY):
        return GIBBS
    if not find_label_symmetry(lowered).is_trivial:
        return GIBBS.add_flips()
    assert lowered.spins is not None
    log_weight_ratio = 2 * abs(lowered.spins.field[0]) * lowered.domain.size * order_parameter / temperature
    # Clusters in a field cost far more than symmetric flips, so Gibbs sampling may be slower before they pay.
    if log_weight_ratio > NEGLIGIBLE_LOG_WEIGHT or not _is_ordered(
        lowered, order_parameter, _MAX_GIBBS_SUSCEPTIBILITY
    ):
        return GIBBS
    return (
        GIBBS.add_flips() if cluster_bonds(lowered, temperature) is None else SamplerConfig("swendsen-wang")
    )


def _is_ordered(lowered: Lowered, order_parameter: float, max_susceptibility: float) -> bool:
    """Whether single-site updates of a ferromagnet with this mean |m| are slow to reverse its order."""
    susceptibility = lowered.domain.size * order_parameter**2
    return order_parameter > _MAX_DISORDERED_MAGNETIZATION or susceptibility > max_susceptibility


def _mixes_fast(report: MixingReport) -> bool:
    return report.is_mixed and report.autocorrelation_time <= _FAST_MIXING_TIME


def _generate_alternatives(test: MixingTest, reports: list[MixingReport]) -> Iterator[SamplerConfig]:
    """The methods to test after Gibbs sampling. The caller appends each one's report to `reports`."""
    lowered = test.lowered
    if _mixes_fast(reports[-1]):
        return
    if not lowered.is_frustrated and cluster_bonds(lowered, test.temperature) is not None:
        yield SamplerConfig("swendsen-wang")
    if any(report.is_mixed for report in reports):
        return
    blocks = find_blocks(lowered, test.temperature, reports[0].trapped)
    if blocks:
        yield SamplerConfig("blocks", blocks=blocks)
    has_broken_symmetry = test.symmetry.is_trivial and not find_interaction_symmetry(lowered).is_trivial
    if not reports[-1].is_mixed and has_broken_symmetry and reports[-1].differs_from_first.any():
        yield SamplerConfig("blocks", blocks=blocks).add_flips() if blocks else GIBBS.add_flips()
    if reports[-1].is_mixed or walled_in(lowered, test.workers):
        return
    if suits_tempering(lowered) and not reports[0].is_first_order:
        yield SamplerConfig("tempering")


def _select_starts(gibbs_report: MixingReport, starts: Starts) -> Starts:
    """The most distant states that Gibbs sampling reached, which cover the modes with fewer chains."""
    if gibbs_report.is_mixed:
        return Starts(starts.states[:_MAX_SLOW_CHAIN_COUNT], starts.origins[:_MAX_SLOW_CHAIN_COUNT])
    rows = np.arange(min(_MAX_SLOW_CHAIN_COUNT, len(starts.states))) % len(gibbs_report.states)
    return Starts(gibbs_report.states[rows], gibbs_report.origins[rows])


def _select_best_report(lowered: Lowered, reports: list[MixingReport]) -> MixingReport:
    """The cheapest independent draw among the methods that mix; or else the fewest trapped variables."""
    mixed = [report for report in reports if report.is_mixed]
    if mixed:
        return min(mixed, key=lambda report: report.autocorrelation_time * report.sweep_cost)
    if reports[-1].config.method == "tempering" and lowered.is_frustrated:
        return reports[-1]
    fewest_trapped = min(reports, key=lambda report: len(report.trapped))
    return fewest_trapped if 2 * len(fewest_trapped.trapped) < len(reports[0].trapped) else reports[0]
