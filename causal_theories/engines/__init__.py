"""Sums over structures, and integrals over parameters. No module here knows a theory's class."""
