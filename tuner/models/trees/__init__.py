"""Gradient-boosted trees."""

from tuner.family import Traits

TRAITS = Traits()
