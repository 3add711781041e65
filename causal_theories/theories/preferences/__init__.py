"""Preferences: the theory, and the engine that integrates over agents' weights.

`theory` and `evidence` are what users meet. `groups` sorts the trials into independent groups of
weights, each with a likelihood from `logit`. `importance` integrates one group, within a `budget`,
and `weights` puts the groups together. `integrals` does that for each value of the parameters, and
sees to the error. `points` has the values of the weights from which `problem` answers questions.
"""
