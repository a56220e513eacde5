"""Labelled samples, and the readers that produce them."""
