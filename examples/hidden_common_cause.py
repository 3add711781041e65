"""A theory from scratch: does a barometer's fall bring a storm, or do they share a cause?

Both networks give falls and storms the same joint distribution, so no amount of watching tells
them apart. A few interventions do. The trials are made up for the illustration.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

import causal_theories as ct


def network(links, error):
    """The first cause is a fair coin. Each effect copies its cause, and errs now and then."""
    model, copies = DiscreteBayesianNetwork(links), [[1 - error, error], [error, 1 - error]]
    model.add_cpds(TabularCPD(links[0][0], 2, [[0.5], [0.5]]))
    model.add_cpds(*(TabularCPD(effect, 2, copies, [cause], [2]) for cause, effect in links))
    return model


@dataclass(frozen=True)
class DirectOrCommon(ct.Theory):
    error: ct.Parameter

    def hypotheses(self, objects):
        # Two copies of one cause disagree when exactly one of them errs.
        direct = network([("fall", "storm")], 2 * self.error * (1 - self.error))
        common = network([("pressure", "fall"), ("pressure", "storm")], self.error)
        yield ct.Hypothesis("direct link", direct, prior=0.5)
        yield ct.Hypothesis("common cause", common, prior=0.5)


def trials(counts, do=None):
    table = pd.DataFrame({"fall": [1, 1, 0, 0], "storm": [1, 0, 1, 0], "n": counts})
    return ct.Trials(table, do=do, counts="n", hidden=["pressure"])


theory = DirectOrCommon(error=ct.Discrete([0.02, 0.05, 0.1, 0.2]))
watched = ct.infer(theory, trials([45, 5, 5, 45]))
forced = watched.update(trials([2, 2, 2, 2], do=["fall"]))

figure, axes = plt.subplots(1, 2, figsize=(11, 3.4), layout="constrained")
stages = {"After watching for 100 days": watched, "After also setting the needle on 8 days": forced}
for ax, (title, posterior) in zip(axes, stages.items()):
    print(title)
    print(f"  P(common cause)      {posterior.probability('common cause'):.3f}")
    print(f"  P(storm | fall)      {posterior.query('storm', given={'fall': 1}):.3f}")
    print(f"  P(storm | do(fall))  {posterior.query('storm', do={'fall': 1}):.3f}")
    ct.plot.hypotheses(posterior, ax).set_title(title)

ct.plot.save(figure, "figures/hidden_common_cause.png")
print("Saved figures/hidden_common_cause.png")
