"""Trials: the record, each kind of trial, notation, and the parser of tests."""
