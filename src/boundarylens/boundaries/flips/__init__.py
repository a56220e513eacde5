"""The smallest change that a person could type into a table's row to get another class."""
