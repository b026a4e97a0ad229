"""What the fitted submodels predict."""
