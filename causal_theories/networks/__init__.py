"""Discrete Bayesian networks: their tables, their likelihoods, and the contact with pgmpy."""
