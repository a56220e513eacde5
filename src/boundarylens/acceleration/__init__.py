"""A faster copy of a torch module on the CPU, or nothing: the rest works without it.

This module is the only way in. Whatever it offers is checked against the module itself.
"""

from boundarylens.acceleration.inference import Accelerator
from boundarylens.acceleration.training_layers import training_twin

__all__ = ["Accelerator", "training_twin"]
