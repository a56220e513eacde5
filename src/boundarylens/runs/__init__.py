"""The store of a training run. docs/formats.md describes it."""
