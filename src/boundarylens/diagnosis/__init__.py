"""What the measures mean for a decision: diffs, explanations, suspect labels, a run's health."""
