from dataclasses import replace

import numpy as np
import pytest
import torch
from support import SMALL_SPACE, cli, shop_sales

import tuner
from tuner.execution.worker import Piece, Problem, perform
from tuner.jobs.submit import prepare, resolve

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]

OPTIONS = {"horizon": 7, "time": "day", "id": "shop", "target": "sales", "known": "promo"}
DATED = {"year": "both", "day_of_month": True, "scaler": "adjusted"}


def outcome_on(device, model, changes, **piece):
    dataset, plan = prepare(shop_sales(days=700), resolve(OPTIONS | {"holidays": "US"}))
    params = plan.spaces[model].starts[0] | {"steps": 150} | changes
    setup = replace(plan.setup, device=device)
    arguments = {"steps": 150, "resumes_at": 0, "checkpoint": None} | piece
    checkpoint = arguments.pop("checkpoint")
    work = Piece(0, model, params, plan.validation.folds[-1], **arguments)
    return perform(Problem(dataset.panel, setup), work, checkpoint)


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("mlp", {}),
        ("mlp", {"strategy": "recursive"}),
        ("mlp", DATED),
        ("mlp", DATED | {"decoder": True}),
        ("informer", {}),
        ("informer", DATED | {"patch": 1, "layers": 2, "factor": 1, "embed_ids": True}),
    ],
)
def test_scores_agree_with_the_cpu(model, changes):
    cpu, gpu = (outcome_on(device, model, changes) for device in ("cpu", "cuda"))
    assert gpu.status == "ok", gpu.details
    print(model, cpu.metrics["mase"], gpu.metrics["mase"])
    assert gpu.metrics["mase"] == pytest.approx(cpu.metrics["mase"], rel=0.05)


def test_a_checkpoint_continues_a_captured_graph():
    paused = outcome_on("cuda", "mlp", {}, steps=60)
    resumed = outcome_on("cuda", "mlp", {}, resumes_at=60, checkpoint=paused.checkpoint)
    np.testing.assert_allclose(resumed.forecast, outcome_on("cuda", "mlp", {}).forecast, rtol=1e-3)


def test_running_out_of_memory_fails_one_fit():
    torch.cuda.set_per_process_memory_fraction(0.02)
    try:
        huge = outcome_on("cuda", "mlp", {"batch_size": 200_000, "width": 4096, "dropout": 0.0})
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert huge.reason.startswith("out of memory")
    assert outcome_on("cuda", "mlp", {}).status == "ok"


def test_a_job_on_the_card_exports_for_the_cpu(tmp_path, monkeypatch):
    job = tuner.tune(
        shop_sales(), **OPTIONS, trials=24, space=SMALL_SPACE, device="cuda", workspace=tmp_path
    )
    trials = job.status["trials"]
    assert [t["reason"] for t in trials if t["state"] == "failed"] == []
    assert {t["model"] for t in trials if t["state"] == "complete"} >= set(SMALL_SPACE)

    model = job.export(tmp_path / "model")
    tuner.load(model).template().assign(promo=0).to_csv(tmp_path / "future.csv", index=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert len(cli("predict", model, "--future", tmp_path / "future.csv").stdout.splitlines()) == 22


def test_memory_does_not_grow_with_the_number_of_fits():
    def reserved_after(fits):
        for number in range(fits):
            model, width = ("mlp", "informer")[number % 2], (16, 32, 64)[number % 3]
            assert outcome_on("cuda", model, {"width": width}, steps=5).status == "ok"
        return torch.cuda.memory_reserved()

    assert reserved_after(12) + 10e6 > reserved_after(60)
