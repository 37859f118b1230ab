"""Search spaces: their YAML grammar, and how they adapt to the data. A space is data, not code."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tuner.errors import InputError

Value = bool | int | float | str
Config = dict[str, Value]

MAX_CHOICES = 1000
LARGEST = 10_000_000
EDGE = 0.03
# A value at these ends is a natural setting, not a sign that the range is too narrow.
NATURAL_ENDS = (0, 1)
_RELATIVE = re.compile(r"(?:(\d+(?:\.\d+)?)\s*\*\s*)?(horizon|season|week)")
_BELOW_ONE = frozenset({"dropout"})
_MAY_BE_ZERO = frozenset({"dropout", "weight_decay", "recency", "decoder_share"})


@dataclass(frozen=True)
class Dimension:
    """A choice among `values`, or else a range. Positions in [0, 1] map onto either."""

    values: tuple[Value, ...] = ()
    low: int | float = 0
    high: int | float = 0
    log: bool = False

    @property
    def example(self) -> Value:
        return self.values[0] if self.values else self.low

    @property
    def is_ordered(self) -> bool:
        return not isinstance(self.example, bool | str)

    @property
    def size(self) -> float:
        if self.values:
            return len(self.values)
        return self.high - self.low + 1 if isinstance(self.low, int) else math.inf

    def at(self, position: float) -> Value:
        if self.values:
            return self.values[min(int(position * len(self.values)), len(self.values) - 1)]
        low, high = self._ends
        value = low + position * (high - low)
        return self.nearest(math.exp(value) if self.log else value)

    def position(self, value: Value) -> float:
        if self.values:
            return (self.values.index(value) + 0.5) / len(self.values)
        low, high = self._ends
        return ((math.log(float(value)) if self.log else float(value)) - low) / (high - low)

    def nearest(self, value: Value) -> Value:
        if not self.is_ordered or isinstance(value, str):
            return value if value in self.values else self.example
        if self.values:
            return min(self.values, key=lambda choice: abs(float(choice) - value))
        tidy = round(value) if isinstance(self.low, int) else float(f"{value:.3g}")
        return min(max(tidy, self.low), self.high)

    def up_to(self, limit: int) -> "Dimension":
        if self.values:
            return Dimension(tuple(sorted({min(int(value), limit) for value in self.values})))
        return (
            replace(self, high=min(self.high, limit)) if self.low < limit else Dimension((limit,))
        )

    def at_least(self, limit: int) -> "Dimension":
        if self.values:
            return Dimension(tuple(sorted({max(int(value), limit) for value in self.values})))
        return replace(self, low=max(self.low, limit)) if self.high > limit else Dimension((limit,))

    def as_yaml(self) -> Any:
        if self.values:
            return list(self.values) if self.size > 1 else self.example
        return {"min": self.low, "max": self.high} | ({"log": True} if self.log else {})

    @property
    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if isinstance(self.low, int) else 0  # or the ends would get half a share
        low, high = self.low - margin, self.high + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, Dimension]
    starts: tuple[Config, ...]  # tried first, in order
    inherited: tuple[Config, ...] = ()  # those of them that an earlier job's search picked
    capped: tuple[str, ...] = ()  # parameters whose top is all that the data allow

    def snap(self, config: Mapping[str, Value]) -> Config:
        """The nearest configuration inside the space. What is left out takes a middling value."""
        return {
            name: dimension.nearest(config[name])
            if name in config
            else dimension.at(0.5 if dimension.is_ordered else 0)
            for name, dimension in self.dimensions.items()
        }

    @property
    def size(self) -> float:
        return math.prod(dimension.size for dimension in self.dimensions.values())

    def enumerate(self) -> Iterator[Config]:
        """Every configuration of a finite space."""
        axes = [d.values or range(int(d.low), int(d.high) + 1) for d in self.dimensions.values()]
        return (dict(zip(self.dimensions, v, strict=True)) for v in itertools.product(*axes))


def build_space(
    family: str, built_in: Mapping[str, Any], overrides: Any, lengths: Mapping[str, int]
) -> Space:
    """Resolve a family's YAML and the user's overrides. `lengths`: horizon, season and week."""
    if not isinstance(overrides, dict):
        raise InputError(
            f"space: {family} must map parameter names to values, not {overrides!r:.60}"
        )
    dimensions = {
        name: _dimension(f"{family}.{name}", written, lengths, None)
        for name, written in built_in.items()
        if name != "starts"
    }
    for name, written in overrides.items():
        if name == "starts":
            continue
        if name not in dimensions:
            raise InputError(
                f"space: {family} has no parameter {name!r}; it has {', '.join(dimensions)}"
            )
        dimensions[name] = _dimension(f"{family}.{name}", written, lengths, dimensions[name])

    starts = overrides.get("starts", built_in.get("starts")) or [{}]
    if not isinstance(starts, list) or not all(isinstance(start, dict) for start in starts):
        raise InputError(f"space: {family}.starts must be a list of configurations")
    # Later starts are variations on the first.
    resolved = [
        {k: _value(f"{family}.starts.{k}", v, lengths) for k, v in (starts[0] | start).items()}
        for start in starts
    ]
    return Space(dimensions, tuple(resolved))


def _value(where: str, written: Any, lengths: Mapping[str, int]) -> Value:
    if isinstance(written, str):
        if relative := _RELATIVE.fullmatch(written.strip()):
            return max(round(min(float(relative[1] or 1), LARGEST) * lengths[relative[2]]), 1)
        with suppress(ValueError):
            written = float(written)  # YAML reads 1e-4 as text
    if not isinstance(written, bool | int | float | str):
        raise InputError(f"space: {where} has {written!r:.60}, which is not a number or a word")
    if not isinstance(written, str) and not abs(written) <= LARGEST:
        raise InputError(f"space: {where} has {written}, but numbers go up to {LARGEST:,}")
    return written


def _checked(where: str, value: Value, built_in: Dimension) -> Value:
    """The value as the built-in range's type, if it is one that the model can take."""
    name = where.rpartition(".")[2]
    if not built_in.is_ordered:
        allowed = (False, True) if isinstance(built_in.example, bool) else built_in.values
        if value not in allowed or type(value) is not type(built_in.example):
            raise InputError(f"space: {where} is {value!r}, but must be one of {list(allowed)}")
        return value
    whole, smallest = isinstance(built_in.example, int), float(built_in.example)
    if isinstance(value, bool | str) or (whole and value != int(value)):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"space: {where} is {value!r}, but must be {kind}")
    if name in _BELOW_ONE and value >= 1:
        raise InputError(f"space: {where} is {value}, but must be below 1")
    if smallest >= 0 and (value < 0 or (value == 0 < smallest and name not in _MAY_BE_ZERO)):
        raise InputError(f"space: {where} is {value}, but must be positive")
    return int(value) if whole else float(value)


def _dimension(
    where: str, written: Any, lengths: Mapping[str, int], built_in: Dimension | None
) -> Dimension:
    def read(item: Any) -> Any:
        value = _value(where, item, lengths)
        return _checked(where, value, built_in) if built_in else value

    if not isinstance(written, dict):
        items = written if isinstance(written, list) else [written]
        if not 0 < len(items) <= MAX_CHOICES:
            raise InputError(f"space: {where} must list 1 to {MAX_CHOICES} choices")
        choice = Dimension(tuple(dict.fromkeys(map(read, items))))
        numeric = not any(isinstance(value, bool | str) for value in choice.values)
        return Dimension(tuple(sorted(choice.values))) if numeric else choice

    log = written.get("log", False)
    if not {"min", "max"} <= written.keys() <= {"min", "max", "log"} or not isinstance(log, bool):
        raise InputError(f"space: {where} must look like {{min: 1, max: 10, log: true}}")
    low, high = read(written["min"]), read(written["max"])
    if isinstance(low, bool | str) or isinstance(high, bool | str):
        raise InputError(f"space: {where} takes a list of choices, not a range")
    if low > high or (log and low <= 0):
        raise InputError(f"space: {where} needs min <= max, and min above 0 if log is true")
    if type(low) is not type(high):
        low, high = float(low), float(high)
    return Dimension((low,)) if low == high else Dimension(low=low, high=high, log=log)


def on_the_edge(params: Mapping[str, Value], space: Space) -> list[str]:
    """The values at an end of their range: a wider range might do better."""
    found = []
    for name, dimension in space.dimensions.items():
        if not dimension.is_ordered or dimension.size < 3 or params[name] in NATURAL_ENDS:
            continue
        position = dimension.position(params[name])
        margin = max(EDGE, 1 / dimension.size)
        is_top = position > 1 - margin and name not in space.capped
        if is_top or (position < margin and dimension.example not in NATURAL_ENDS):
            found.append(f"{name} = {params[name]} ({'top' if position > 0.5 else 'bottom'})")
    return found
