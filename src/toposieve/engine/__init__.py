"""Compiles a problem into an evaluator."""
