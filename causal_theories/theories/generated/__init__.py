"""Theories written as named choices, and the mechanisms that follow from them.

``generate`` is a probabilistic program, run on arrays. `choosing` runs it, `grid` lists every way
in which its choices can go, `program` weighs them against the trials, and `particles` samples them
where they are too many to list.
"""
