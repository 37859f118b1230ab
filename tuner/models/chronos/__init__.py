"""Chronos-2."""

from tuner.family import Traits

TRAITS = Traits()
