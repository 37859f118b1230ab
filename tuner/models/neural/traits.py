"""What the neural families' descriptions have in common."""

from tuner.family import Cost, DataSize, Narrowing, Params, Shape

FLOPS = 1.2e11
WEEKS = 52
SHORTEST_LOOKBACK = 8  # for data with a short season or none


def network_cost(
    params: Params, size: DataSize, overhead: float, window: float, passes: int = 1
) -> Cost:
    """From the seconds that the layers take per step whatever its batch, and per window."""
    steps = size.horizon if passes == 1 else 1
    overhead += 1e-7 * size.series * params["embed_ids"]
    if params["periods"]:
        readings = 2 if params["scaler"] == "adjusted" else 1
        overhead += 1.5e-4 * readings
        window += 1.5e-9 * readings * params["period"] * params["periods"] + 1e-8 * steps
    dated = (params.get("year", "none") != "none") + params.get("day_of_month", False)
    window += 2e-8 * dated * steps
    step = overhead + params["batch_size"] * window
    return Cost(fit=0, step=step, forecast=0.6 * window * passes)


def window_narrowing(shape: Shape, longest: int) -> dict[str, Narrowing]:
    most = min(max(shape.training // 2, 1), longest)
    size, year = shape.size, shape.setup.year
    has_days = shape.has_calendar and year > WEEKS
    return {
        "period": Narrowing(most=max(shape.training // 2, 1)),
        "embed_ids": Narrowing(only=False if size.series == 1 else None),
        # Where the season is the year, the profiles know it already.
        "year": Narrowing(only=None if 2 * shape.setup.season < year < size.length else "none"),
        "day_of_month": Narrowing(only=None if has_days else False),
        "lookback": Narrowing(least=SHORTEST_LOOKBACK, most=most, most_if_asked=shape.training - 1),
        "calendar": Narrowing(only=None if shape.has_calendar else "none"),
    }
