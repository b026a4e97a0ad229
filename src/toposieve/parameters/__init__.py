"""Fitting, sampling, volume and evidence, over batches of parameter vectors."""
