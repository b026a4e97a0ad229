"""Drives a search: the store, resuming, threads and clusters."""
