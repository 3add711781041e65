"""Preferences: the theory, and the engines that integrate over agents' weights."""
