"""Immutable values: the network, its experiments and data, and the model space."""
