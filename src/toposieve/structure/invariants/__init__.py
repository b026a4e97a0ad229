"""Steady-state invariants: polynomials in the observables that vanish at every steady state."""
