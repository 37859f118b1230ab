import pytest
from inline import inline_job, write_family

from tuner.views import summary


@pytest.fixture
def tuned(tmp_path):
    """Gives a job's finisher, model and status. Its one trial is poor, so baselines ship."""

    def tuned(data, **options):
        usual = {"horizon": 7, "trials": 1, "models": write_family(tmp_path)}
        usual["space"] = {"level": {"shift": 8.0}} if "models" not in options else {}
        finisher = inline_job(tmp_path, data, finish=False, **usual | options)
        model, chosen = finisher.best()
        with finisher.folder.record() as record:
            record.append(chosen)
        return finisher, model, summary.status(finisher.folder)

    return tuned
