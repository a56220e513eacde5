"""The nearest boundary, and maps over features and over all the data."""
