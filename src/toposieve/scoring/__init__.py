"""A problem joined to the engine: scores and simulations."""
