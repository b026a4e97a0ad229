"""Searches over the model space: filtering, ranking, screening, the next experiment."""
