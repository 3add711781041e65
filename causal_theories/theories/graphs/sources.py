"""The rates of sources: the variables that nothing causes.

A uniform rate whose source is seen whenever it matters has a beta posterior, whatever the graph. So
it needs no integral. The engines use its posterior mean, which predicts one more trial exactly, and
a constant turns the likelihood at that mean into the beta-binomial evidence.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...errors import require_known
from ...evidence.kinds import Observation
from ...priors import Parameter
from .ontology import Ontology


class SourceCounts(NamedTuple):
    """How often a source with a uniform rate was seen off and on."""

    off: int
    on: int

    @property
    def mean(self) -> float:
        """The rate's posterior mean: Laplace's rule of succession."""
        return (self.on + 1) / (self.off + self.on + 2)

    @property
    def log_correction(self) -> float:
        """The log evidence of these counts, less their log-likelihood at the `mean`."""
        off, on = self
        log_evidence = math.lgamma(off + 1) + math.lgamma(on + 1) - math.lgamma(off + on + 2)
        return log_evidence - off * math.log1p(-self.mean) - on * math.log(self.mean)


def source_rates(
    ontology: Ontology, trials: Mapping[Observation, int], unseen: Collection[str]
) -> tuple[dict[str, Parameter], dict[str, SourceCounts]]:
    """The sources whose rate is a parameter, with that rate, and the others, with their counts.

    ``trials`` has each distinct trial's repeats. ``unseen`` are the variables that some trial
    leaves out although they bear on what it shows.
    """
    given, relations = ontology.theory.rates, ontology.theory.relations
    uncaused = {r.cause for r in relations} - {r.effect for r in relations}
    mend = "A rate is for a type, or a variable, that nothing causes."
    require_known(given, [*uncaused, *ontology.sources], "key in rates:", mend)
    rates, counts = {}, {}
    for name in ontology.sources:
        key = name if name in given else ontology.types[name]
        if key in given:
            rates[name] = given[key]
        elif name in unseen:
            from scipy.stats import uniform

            rates[name] = uniform()
        else:
            off = sum(repeats for trial, repeats in trials.items() if (name, 0) in trial.seen)
            on = sum(repeats for trial, repeats in trials.items() if (name, 1) in trial.seen)
            counts[name] = SourceCounts(off, on)
    return rates, counts
