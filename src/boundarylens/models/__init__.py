"""Adapters, and the one place that turns a source into a Classifier."""
