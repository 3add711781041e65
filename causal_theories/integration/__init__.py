"""Integrals over parameters: their space, a lattice, adaptive panels and a sampler."""
