"""An analysis as one HTML file, or as JSON."""
