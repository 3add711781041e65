"""Theories: what structures are possible, how likely each is, and what form causes take."""
