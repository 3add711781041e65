"""Ontologies of types and relations: the theory, and the engines that sum over its DAGs."""
