"""Ratios measured side by side in one run. docs/performance.md has the current figures."""
