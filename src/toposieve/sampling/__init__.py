"""Samples and measures distributions in a box, given an evaluator."""
