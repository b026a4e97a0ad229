"""Topological filtering (Rybiński et al. 2020, BMC Bioinformatics 21:34)."""
