"""Jobs on a head from `ray start` and nodes that come and go."""

import os
import subprocess
import sys

import pytest
from rig import ended, family_of
from servers import Cluster
from support import SMALL_SPACE, free_port, wait_until

REWRITE_VERSION = """
import json, sys
from ray._raylet import GcsClient
gcs, key = GcsClient(address=sys.argv[1]), b"CLUSTER_METADATA"
metadata = json.loads(gcs.internal_kv_get(key, b"cluster")) | {"ray_version": sys.argv[2]}
gcs.internal_kv_put(key, json.dumps(metadata).encode(), True, b"cluster")
"""

AWAIT_DEMAND = """
import sys, time
from ray._raylet import GcsClient
from ray.autoscaler.v2.sdk import get_cluster_resource_state
gcs = GcsClient(address=sys.argv[1])
while not getattr(get_cluster_resource_state(gcs), sys.argv[2]):
    time.sleep(0.1)
"""

AWAIT_NO_CORES = """
import sys, time, ray
ray.init(sys.argv[1])
while "CPU" in ray.cluster_resources():
    time.sleep(0.1)
"""

WITH_WEIGHTS = """
from tuner.family import Traits


class Weights:
    name, folder = "moody", Path({folder!r})

    def find(self):
        return self.folder if self.folder.exists() else Path({folder!r})

    fetch = find

    def place(self, source, target, link):
        __import__("shutil").copytree(source, target)

    def use(self, folder):
        self.folder = folder


def _misbehave(mood):
    stored = TRAITS.pretrained.folder / "deep" / "weights"
    assert stored.read_bytes() == bytes(range(256)) * 2**17 + b"end"
    with open({log!r}, "a") as log:
        is_first = not log.tell()
        print(stored.stat().st_mtime_ns, file=log)
    if is_first:  # so that a second worker needs them
        os._exit(1)


TRAITS = Traits(pretrained=Weights())
"""


def ask(cluster, script, *arguments):
    line = [sys.executable, "-c", script, cluster.address, *arguments]
    subprocess.run(line, env=os.environ | cluster.client_environment, check=True, timeout=120)


@pytest.fixture
def cluster(rig):
    cluster = Cluster()
    rig.environment |= cluster.client_environment
    yield cluster
    cluster.close()


@pytest.mark.slow
def test_a_job_uses_a_node_that_joins_and_survives_one_that_dies(rig, cluster):
    bare = {"TUNER_PROBE_UNSHARED": str(rig.private), "TUNER_PROBE_HIDE": "pandas,pyarrow,mlflow"}
    first = cluster.add_node(**bare)
    rig.allow(4)
    process = rig.start(*rig.run("--ray-address", cluster.address, trials=6))
    doomed = rig.held(process, 4)
    before = rig.complete()

    second = cluster.add_node(**bare)
    assert rig.held(process, 5)["pid"] in [p.pid for p in family_of(second.process.pid)]
    first.kill()
    rig.allow("inf")
    ended(process)

    rig.assert_whole(6)
    assert rig.complete()[:2] == before
    repeated = [t["params"] for t in rig.complete() if rig.times_fitted(t) != [1, 1]]
    assert repeated == [doomed["params"]]
    assert all(fit["code"].startswith(str(cluster.folder)) for fit in rig.fits())  # it was shipped
    assert second.process.poll() is None

    options = {"time": "day", "id": "shop", "target": "sales", "horizon": 7, "trials": 3}
    options |= {"data": str(rig.data), "space": SMALL_SPACE, "folds": 1, "name": "built-in"}
    (rig.private / "job.yaml").write_text(str(options))
    rig.cli("run", "job.yaml", "--ray-address", cluster.address)
    rig.assert_whole(3, "built-in")


@pytest.mark.slow
def test_each_mismatch_is_named_and_nodes_can_be_waited_for(rig, cluster):
    import ray

    def refusal(name, *options, **environment):
        arguments = rig.run("--ray-address", cluster.address, *options, name=name)
        message = rig.cli(*arguments, expect=2, **environment).stderr
        assert "Traceback" not in message
        return message

    assert "token" in refusal("token", RAY_AUTH_TOKEN="0" * 32).lower()
    ask(cluster, REWRITE_VERSION, "2.0.0")
    message = refusal("version")
    assert "2.0.0" in message and ray.__version__ in message
    ask(cluster, REWRITE_VERSION, ray.__version__)
    assert "has room for 0" in refusal("empty", "--wait-for-nodes", 1)
    assert "no usable GPU" in refusal("gpu", "--device", "cuda")

    waiting = rig.start(*rig.run("--ray-address", cluster.address, "--wait-for-nodes", "4m"))
    ask(cluster, AWAIT_DEMAND, "pending_gang_resource_requests")
    node = cluster.add_node(TUNER_PROBE_HIDE="torch")
    ended(waiting)
    rig.assert_whole(4)

    assert "lacks the package torch" in refusal("torch", "--models", f"{rig.family},mlp")
    assert node.process.poll() is None


@pytest.mark.slow
def test_a_lost_node_is_asked_for_again_and_a_lost_head_ends_the_job(rig, cluster):
    node = cluster.add_node()
    rig.allow(1)
    process = rig.start(*rig.run("--ray-address", cluster.address))
    rig.held(process, 1)
    node.kill()
    wait_until(lambda: any(trial.losses for trial in rig.state().trials.values()))
    ask(cluster, AWAIT_NO_CORES)
    ask(cluster, AWAIT_DEMAND, "pending_resource_requests")

    cluster.daemons[0].kill()
    assert "head of the Ray cluster" in ended(process, 1)
    assert rig.status()["state"] == "failed"
    assert [run.info.status for run in rig.runs()[0]] == ["FAILED"]


@pytest.mark.slow
def test_weights_reach_a_node_once_and_a_gpu_that_does_not_work_is_left(rig, cluster):
    weights, log = rig.private / "weights", rig.desk / "weights"
    (weights / "deep").mkdir(parents=True)
    (weights / "deep" / "weights").write_bytes(bytes(range(256)) * 2**17 + b"end")  # two chunks
    with rig.family.open("a") as family:
        family.write(WITH_WEIGHTS.format(folder=str(weights), log=str(log)))
    bare = {"TUNER_PROBE_UNSHARED": str(rig.private), "TUNER_PROBE_HIDE": "torch"}
    cluster.add_node(gpus=1, **bare)

    def run(device, expect=0):
        options = ("--ray-address", cluster.address, "--device", device)
        return rig.cli(*rig.run(*options, name=device, trials=1), expect=expect)

    assert "torch cannot use the GPU" in run("cuda", expect=2).stderr
    run("auto")
    rig.assert_whole(1, "auto")
    assert any("ran on CPUs" in note for note in rig.status("auto")["notes"])
    assert len(set(log.read_text().split())) == 1


def test_an_address_where_nothing_answers_is_refused(rig):
    arguments = rig.run("--ray-address", f"127.0.0.1:{free_port()}")
    assert "no Ray cluster answers" in rig.cli(*arguments, expect=2).stderr
