"""Recording from other libraries' training loops."""
