"""A full disk, on a small tmpfs, and a full memory, under a lowered threshold."""

import subprocess
from contextlib import suppress

import psutil
import pytest
from rig import Rig, ended
from support import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def cramped(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]).returncode:
        pytest.skip("may not mount a tmpfs")
    rig = Rig(tmp_path, disk / "workspace")
    yield rig
    rig.close()
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(ballast):
    with ballast.open("ab", buffering=0) as file, suppress(OSError):
        for _ in range(10_000):  # more than the tmpfs holds
            file.write(bytes(4096))


def test_a_full_disk_is_named_and_the_job_resumes(cramped):
    rig, ballast = cramped, cramped.workspace.path.with_name("ballast")
    rig.allow(4)
    process = rig.start(*rig.run("--workers", 1))
    rig.held(process, 4)
    wait_until(lambda: rig.status()["mlflow"]["run_id"])
    before = rig.complete()
    fill(ballast)
    rig.allow("inf")
    assert "the disk is full" in ended(process, 1)

    fill(ballast)
    rig.cli("status", "job")
    for arguments in (("resume", "job"), rig.run(name="other")):
        done = rig.cli(*arguments, expect=1)
        assert "Traceback" not in done.stderr
        assert "disk is full" in done.stderr or "No space left" in done.stderr

    ballast.unlink()
    rig.cli("resume", "job")
    rig.assert_whole(4)
    assert [rig.times_fitted(trial) for trial in before] == [[1, 1], [1, 1]]

    fill(ballast)
    rig.cli("delete", "job")
    assert list(rig.workspace.jobs.iterdir()) == list(rig.workspace.artifacts.iterdir()) == []


def test_a_trial_that_ray_kills_for_its_memory_fails_with_that_reason(rig):
    from ray._common.utils import get_system_memory
    from ray._private.utils import get_used_memory

    total, gib = get_system_memory(), 2**30
    if min(total - get_used_memory(), psutil.virtual_memory().available) < 10 * gib:
        pytest.skip("too little memory to spare")
    threshold = (get_used_memory() + 3 * gib) / total
    space = {"bias": 0.0, "mood": ["calm", "hog"]}
    arguments = rig.run("--folds", 1, "--workers", 1, trials=2, space=space)
    rig.cli(*arguments, RAY_memory_usage_threshold=str(threshold))
    trials = {trial.params["mood"]: trial for trial in rig.state().trials.values()}
    assert trials["calm"].state == "complete"
    assert (trials["hog"].reason, trials["hog"].blameless) == ("out of memory", False)
