"""The main job: models or runs and their data in, one report out."""
