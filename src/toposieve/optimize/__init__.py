"""Finds the best fit in a box, given an evaluator."""
