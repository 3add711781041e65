"""Short ways to write pgmpy networks in tests."""

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork


def network(*cpds, latents=()):
    """The network that has these tables."""
    model = DiscreteBayesianNetwork()
    model.add_nodes_from(table.variable for table in cpds)
    model.add_edges_from([(p, table.variable) for table in cpds for p in table.variables[1:]])
    model.add_cpds(*cpds)
    model.latents = set(latents)
    return model


def cpd(name, rows, states=(0, 1), **parents):
    """A table with a row for each of its states. Each parent is given with its own states."""
    return TabularCPD(
        name,
        len(states),
        np.reshape(rows, (len(states), -1)),
        list(parents) or None,
        [len(each) for each in parents.values()] or None,
        state_names={v: list(each) for v, each in {name: states, **parents}.items()},
    )
