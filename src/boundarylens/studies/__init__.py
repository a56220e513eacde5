"""Grids of runs, their measures, and the claims that they test."""
