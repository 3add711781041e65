"""Which links a set of binary variables has.

`theory` is what users write. `ontology` applies it to one set of variables, and `model` adds the
trials. A graph is one of the `options` of each of the `families`, and its weight is a product over
them. `sources` has the variables that nothing causes.

`problem` sums over the graphs. `scores` weighs the options, `components` splits the families into
groups that could form cycles, and `dags` sums over the acyclic choices in a group. Blank cells go
by `completions` or by a list of graphs in `unseen`, whichever `costs` less. `mean_network` answers
queries. `own_parameters` integrates what belongs to one family, on a `lattice`.

Past exact reach the sampler takes `particles`, with the `moves`, `counting` and `link_priors` that
they need, and leaves a `sampled` posterior. A `large` problem is one that can only be sampled.
"""
