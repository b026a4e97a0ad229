"""Rejects models whose invariants steady-state data contradict, without fitting them."""
