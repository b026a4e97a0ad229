"""The default filter: decides every class of submodels, or finds the minimal ones."""
