"""Which submodels can fit the data."""
