"""A theory from scratch: does stress cause insomnia, or does something hidden cause both?

The two networks give the same joint distribution of stress and insomnia, so no amount of watching
tells them apart. A few interventions do. The trials are made up for the illustration.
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
        direct = network([("stress", "insomnia")], 2 * self.error * (1 - self.error))
        common = network([("gene", "stress"), ("gene", "insomnia")], self.error)
        yield ct.Hypothesis("direct link", direct, prior=0.5)
        yield ct.Hypothesis("common cause", common, prior=0.5)


def trials(counts, do=None):
    table = pd.DataFrame({"stress": [1, 1, 0, 0], "insomnia": [1, 0, 1, 0], "n": counts})
    return ct.Trials(table, do=do, counts="n", hidden=["gene"])


theory = DirectOrCommon(error=ct.Discrete([0.02, 0.05, 0.1, 0.2]))
watched = ct.infer(theory, trials([45, 5, 5, 45]))
forced = watched.update(trials([2, 2, 2, 2], do=["stress"]))

figure, axes = plt.subplots(1, 2, figsize=(11, 3.2), layout="constrained")
stages = {"After watching 100 people": watched, "After also setting the stress of 8": forced}
for ax, (title, posterior) in zip(axes, stages.items()):
    print(title)
    print(f"  P(common cause)           {posterior.probability('common cause'):.3f}")
    print(f"  P(insomnia | stress)      {posterior.query('insomnia', given={'stress': 1}):.3f}")
    print(f"  P(insomnia | do(stress))  {posterior.query('insomnia', do={'stress': 1}):.3f}")
    ct.plot.hypotheses(posterior, ax).set_title(title)

ct.plot.save(figure, "figures/hidden_common_cause.png")
print("Saved figures/hidden_common_cause.png")
