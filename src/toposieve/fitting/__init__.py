"""Which parameter values fit a model best."""
