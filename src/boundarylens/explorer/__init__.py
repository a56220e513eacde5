"""The report with its models behind it: a server on loopback, and what its page may ask."""
