import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from simulator import simulate
from support import shop_sales

from tuner.errors import TunerError
from tuner.execution.worker import Outcome
from tuner.jobs.submit import prepare, resolve
from tuner.search.pace import Pace
from tuner.search.tpe import losses
from tuner.store.events import Scored
from tuner.store.forecasts import contenders
from tuner.store.state import BRIEF, Trial

data = cache(shop_sales)
SECONDS_PER_STEP = {"mlp": 2e-3, "informer": 2e-2, "hierarchical": 1e-2}


def plan_for(**options):
    usual = {"horizon": 7, "id": "shop", "target": "sales", "models": list(SECONDS_PER_STEP)}
    return prepare(data(), resolve(usual | options))[1]


def bowl(piece, handicap=()):
    """Best at learning rate 1e-3 and dropout 0.4. Brief training scores temptingly low."""
    if piece.trial < 0:
        return 9.0, 0.01
    params = piece.params
    score = (
        1 + math.log10(params["learning_rate"] / 1e-3) ** 2 + (params.get("dropout", 0) - 0.4) ** 2
    )
    if handicap:
        score = 1 + 0.01 * score + handicap[piece.model]
    seconds = (piece.steps - piece.resumes_at) * SECONDS_PER_STEP[piece.model]
    return score - 0.5 * piece.pauses, seconds


def outline(state):
    return [(t.model, t.params, t.state, t.score) for t in state.trials.values()]


def test_a_job_ends_at_its_trial_count_and_repeats_with_its_seed():
    state, _, executor = simulate(plan_for(trials=25), bowl)
    assert len(state.trials) == 25
    assert {trial.model for trial in state.trials.values()} == set(SECONDS_PER_STEP)

    def slower(piece):
        return bowl(piece)[0], 1 + piece.trial % 7

    assert outline(simulate(plan_for(trials=25), slower)[0]) == outline(state)
    assert outline(simulate(plan_for(trials=25, seed=1), bowl)[0]) != outline(state)
    assert any(piece.resumes_at for piece in executor.submitted)


def test_twenty_trials_are_not_random_search():
    distances = []
    for seed in range(6):
        state = simulate(plan_for(trials=20, models="mlp", seed=seed), bowl, slots=2)[0]
        rates = [trial.params["learning_rate"] for trial in state.trials.values()][10:]
        distances += [abs(math.log10(rate / 1e-3)) for rate in rates]
    assert np.mean(distances) < 0.3  # random draws from the range average 0.42


def test_only_complete_trials_are_ranked_and_firsts_are_never_pruned():
    state = simulate(plan_for(trials=40), bowl, slots=3)[0]
    assert Counter(trial.state for trial in state.trials.values())["pruned"] > 10
    assert all(len(trial.folds) == 3 and trial.score >= 1 for trial in state.ranked())
    firsts = {trial.model: trial for trial in reversed(state.trials.values())}
    assert [trial.state for trial in firsts.values()] == ["complete"] * 3


def test_tpe_ranks_by_rung_before_score():
    def trial(number, state, **fields):
        return Trial(number, "mlp", {}, BRIEF, 0, state, **fields)

    def scored(score):
        return Scored(number=0, fold=2, brief=False, score=score)

    found = losses(
        [
            trial(0, "pruned", brief=scored(0.1)),
            trial(1, "pruned", brief=scored(0.3), folds={2: scored(0.5)}),
            trial(2, "complete", folds={2: scored(0.4)}, score=9.0),
            trial(3, "failed"),
            trial(4, "failed", blameless=True),
            trial(5, "running"),
        ]
    )
    assert found == {2: 0, 1: 1, 0: 2, 3: math.inf}


def test_a_small_space_is_exhausted_without_repeats():
    first = plan_for(models="mlp").spaces["mlp"].starts[0]
    space = {"mlp": first | {"layers": [1, 2, 3], "batch_size": [16, 32]}}
    state = simulate(plan_for(trials=50, models="mlp", space=space), bowl, slots=2)[0]
    tried = [(t.params["layers"], t.params["batch_size"]) for t in state.trials.values()]
    assert sorted(tried) == [(layers, size) for layers in (1, 2, 3) for size in (16, 32)]
    assert state.notes == ["mlp has no configuration left to try."]


def test_diverged_trials_are_recorded_and_avoided():
    def train(piece):
        if piece.params.get("learning_rate", 0) > 3e-3:
            return Outcome("failed", "diverged: the loss was nan")
        return 1 + piece.trial * 7 % 10 / 100, 1

    state = simulate(plan_for(trials=60, models="mlp"), train)[0]
    failed = [trial.reason for trial in state.trials.values() if trial.state == "failed"]
    assert set(failed) == {"diverged: the loss was nan"}
    assert len(state.trials) == 60
    assert len(failed) < 15  # 40% of the range diverges


@pytest.mark.parametrize("trials", [2, 50])
def test_a_job_whose_first_trials_all_fail_shows_the_error(trials):
    def train(piece):
        return (1, 1) if piece.trial < 0 else Outcome("failed", "KeyError: 'real cause'")

    with pytest.raises(TunerError, match=rf"first {min(trials, 5)} trials all failed.*real cause"):
        simulate(plan_for(trials=trials), train)


def test_lost_work_is_retried_and_then_fails_without_blame():
    def train(piece):
        return Outcome("lost", "its worker died") if piece.trial == 1 else bowl(piece)

    state, _, executor = simulate(plan_for(trials=4), train)
    assert (state.trials[1].state, state.trials[1].blameless) == ("failed", True)
    assert sum(piece.trial == 1 for piece in executor.submitted) == 4


def spending(seconds, **handicap):
    handicap = dict.fromkeys(SECONDS_PER_STEP, 0.15) | handicap
    state, _, executor = simulate(
        plan_for(time_limit=seconds, space={"mlp": {"steps": 1500}}),
        lambda p: bowl(p, handicap),
        slots=2,
    )
    assert 0.7 * seconds < executor.now <= seconds
    assert executor.busy_seconds > 0.9 * 2 * executor.now
    spent = Counter()
    for trial in state.trials.values():
        spent[trial.model] += trial.seconds / executor.busy_seconds
    return spent, Counter(trial.model for trial in state.trials.values())


def test_time_flows_to_the_family_that_wins():
    assert spending(120, mlp=0)[0]["mlp"] > 0.6
    assert spending(600, informer=0)[0]["informer"] > 0.6


def test_a_long_job_keeps_trying_a_costly_loser():
    assert spending(600, mlp=0)[1]["informer"] >= 4


def test_a_family_too_slow_for_the_limit_is_left_out_with_a_note():
    state = simulate(plan_for(time_limit=30, space={"informer": {"steps": 10**6}}), bowl)[0]
    assert "informer was not tried: no configuration of it fits the time limit." in state.notes
    assert state.ranked()[0].model != "informer"


@pytest.mark.parametrize("slots", [1, 3])
def test_a_record_cut_after_any_event_resumes_to_its_budget(slots):
    plan = plan_for(trials=9)
    whole, events, _ = simulate(plan, bowl, slots=slots)
    for cut in range(len(events) + 1):
        state, _, executor = simulate(plan, bowl, slots=slots, events=events[:cut])
        assert len(state.trials) == 9
        assert not state.unfinished
        done = {(e.number, e.fold, e.brief) for e in events[:cut] if isinstance(e, Scored)}
        folds = plan.validation.folds
        assert not done & {(p.trial, folds.index(p.fold), p.pauses) for p in executor.submitted}
        if slots == 1:
            assert outline(state) == outline(whole)


def test_starts_near_the_best_finish_and_stay_contenders():
    plan = plan_for(trials=60, models="mlp")
    scores = {0: 1.0, 1: 1.05, 2: 1.5}

    def train(piece):
        return scores.get(piece.trial, 1 - piece.trial / 1000), 1

    state = simulate(plan, train)[0]
    assert [state.trials[number].state for number in scores] == ["complete", "complete", "pruned"]
    kept = [trial.number for trial in contenders(state)]
    assert {0, 1} <= set(kept)
    assert 20 not in kept


def test_finishing_counts_the_holdouts_own_forecasts():
    def seconds(holdout):
        plan = plan_for(models="trees", trials=1, origins=1, holdout=holdout)
        state = simulate(plan, lambda piece: (1.0, 1.0))[0]
        return Pace(plan, state).finishing(state.trials[0])

    (final, short), (same, long) = seconds(1), seconds(8)
    assert final == pytest.approx(same)
    assert long > short
