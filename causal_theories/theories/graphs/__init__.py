"""Which links a set of binary variables has.

`theory` is what users write. `ontology` applies it to one set of variables, and `problem` adds the
trials. A graph's weight is a product over its `families`. `components` splits those into groups
that could form cycles, and `dags` sums over the acyclic choices in a group. `unseen` handles trials
that leave out a variable which matters, and `sources` the variables that nothing causes.
"""
