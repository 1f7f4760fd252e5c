"""Single-site updates of models with any number of labels."""

import numpy as np

from ..kernels.factor_updates import FactorRule
from ..kernels.few_labels import SITES
from ..kernels.many_labels import BATCH
from ..kernels.vectors import WORDS
from ..structure.colouring import schedule
from ..structure.label_rules import few_label_rule, many_label_rule
from ..structure.lowered import Lowered
from ..structure.pairwise import Pairwise
from .chains import WORK_PER_BLOCK, Chains, stored


class FewLabelChains(Chains):
    kernel = "few-labels"

    def __init__(
        self, lowered: Lowered, model: Pairwise, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        rule, self.places, colours = lowered.keep(self.kernel, lambda: few_label_rule(model, lowered.gauges))
        self.rule = rule._replace(coldness=np.empty((len(start), 1)))
        work = (len(colours) * 4 + len(rule.slots) * 0.5) * (2 + len(rule.labels)) + 100
        super().__init__(
            lowered,
            len(start),
            rng,
            state=stored(start, self.places, SITES * (len(colours) + 1), np.uint8),
            bounds=_bounds(colours, work),
            work=len(start) * work,
            scratch=(SITES * int(np.diff(rule.slot_starts).max()), np.int32),
        )


class ManyLabelChains(Chains):
    kernel = "many-labels"

    def __init__(
        self,
        lowered: Lowered,
        model: Pairwise,
        start: np.ndarray,
        rng: np.random.Generator,
        metropolis: bool,
        single: bool,
    ) -> None:
        counts = lowered.labels.counts.astype(np.uint32)
        rule, self.places, colours = lowered.keep(
            (self.kernel, single), lambda: many_label_rule(model, lowered.gauges, counts, single)
        )
        self.rule = rule._replace(metropolis=metropolis, coldness=np.empty((len(start), 1)))
        width = rule.quick.costs.shape[1]
        work = (2 * model.size + len(rule.neighbours)) * (2 + width / 40 * (not metropolis)) + 100
        super().__init__(
            lowered,
            len(start),
            rng,
            state=stored(start, self.places, model.size, np.uint16),
            bounds=_bounds(colours, work),
            work=len(start) * work,
            scratch=(BATCH * width, np.float64),
        )


class GeneralChains(Chains):
    kernel = "general"

    def __init__(
        self, lowered: Lowered, start: np.ndarray, rng: np.random.Generator, metropolis: bool
    ) -> None:
        graph = lowered.factor_graph
        labels = lowered.labels.most
        count, size = start.shape
        self.rule = FactorRule(graph.factors, lowered.gauges, graph.order, metropolis, np.empty((count, 1)))
        self.places = slice(size)
        work = (size + len(graph.factors.links)) * (8 + labels) + 100
        super().__init__(
            lowered,
            count,
            rng,
            state=stored(start, self.places, size, np.uint16),
            bounds=_bounds(graph.colours, work),
            work=count * work,
            scratch=(2 * WORDS * -(-labels // WORDS), np.float64),
        )


def _bounds(colours: np.ndarray, work: float) -> np.ndarray:
    return schedule(colours, work / (colours[-1] - colours[0] + 1) / WORK_PER_BLOCK)
