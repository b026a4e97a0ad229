"""One submodel of a run, for other tools."""
