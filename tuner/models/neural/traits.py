"""What the neural families' descriptions have in common."""

from tuner.family import Cost, Narrowing, Params, Shape

FLOPS = 1.2e11
SHORTEST_LOOKBACK = 8  # for data with a short season or none


def network_cost(params: Params, overhead: float, window: float, passes: int = 1) -> Cost:
    """From the seconds that a step takes whatever its batch, and those that each window adds."""
    step = overhead + params["batch_size"] * window
    return Cost(fit=0, step=step, forecast=0.6 * window * passes)


def window_narrowing(shape: Shape, longest: int) -> dict[str, Narrowing]:
    most = min(max(shape.training // 2, 1), longest)
    return {
        "lookback": Narrowing(least=SHORTEST_LOOKBACK, most=most, most_if_asked=shape.training - 1),
        "calendar": Narrowing(only=None if shape.has_calendar else "none"),
    }
