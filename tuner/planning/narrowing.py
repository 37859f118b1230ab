"""Fits a family's search space to the data, as the family asks."""

from collections.abc import Collection
from dataclasses import replace

from tuner.errors import InputError
from tuner.family import DataSize, Family, Params, Shape
from tuner.planning.space import Dimension, Space

SHIPPED_SECONDS = 120  # of one core: the most that a member may take to forecast every series


def narrowed(
    family: Family, space: Space, asked: Collection[str], shape: Shape, notes: list[str]
) -> Space:
    """`asked` are the parameters whose ranges the user gave."""
    dimensions, capped = dict(space.dimensions), []
    for name, rule in family.traits.narrow(shape).items():
        dimension, most = dimensions[name], rule.most
        if name in asked:
            most = rule.most_if_asked or most
            if most and int(dimension.example) > most:
                raise InputError(
                    f"space: {family.name}.{name} is at least {dimension.example}, but the first "
                    f"fold trains on {shape.training} steps, which allows {most}"
                )
        elif rule.only is not None:
            dimensions[name] = Dimension((rule.only,))
            continue
        elif rule.least:
            dimension = dimension.at_least(rule.least)
        dimensions[name] = dimension.up_to(most) if most else dimension
        if dimensions[name] != dimension:
            capped.append(name)
            notes.append(f"{family.name}.{name} is narrowed to {dimensions[name].as_yaml()}.")
    return replace(space, dimensions=dimensions, capped=tuple(capped))


def quick_to_ship(family: Family, space: Space, size: DataSize) -> Space | None:
    """The space without efforts at which its first start forecasts too slowly. None if all do."""
    first, effort = space.snap(space.starts[0]), family.traits.effort

    def is_quick(params: Params) -> bool:
        return size.series * family.traits.cost(params, size).forecast <= SHIPPED_SECONDS

    if is_quick(first):
        return space
    choices = space.dimensions[effort].values if effort in first else ()
    quick = tuple(value for value in choices if is_quick(first | {effort: value}))
    return (
        replace(space, dimensions=space.dimensions | {effort: Dimension(quick)}) if quick else None
    )
