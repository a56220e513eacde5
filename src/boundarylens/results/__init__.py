"""The frozen values that computing returns and drawing takes."""
