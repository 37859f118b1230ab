"""Jobs on a head from `ray start` and nodes that come and go."""

import os
import subprocess
import sys

import pytest
from rig import ended, family_of
from servers import Cluster, free_port
from support import SMALL_SPACE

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
while not get_cluster_resource_state(gcs).pending_gang_resource_requests:
    time.sleep(0.1)
"""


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

    def ask(script, *arguments):
        line = [sys.executable, "-c", script, cluster.address, *arguments]
        subprocess.run(line, env=os.environ | cluster.client_environment, check=True, timeout=120)

    assert "token" in refusal("token", RAY_AUTH_TOKEN="0" * 32).lower()
    ask(REWRITE_VERSION, "2.0.0")
    message = refusal("version")
    assert "2.0.0" in message and ray.__version__ in message
    ask(REWRITE_VERSION, ray.__version__)
    assert "has room for 0" in refusal("empty", "--wait-for-nodes", 1)
    assert "no usable GPU" in refusal("gpu", "--device", "cuda")

    waiting = rig.start(*rig.run("--ray-address", cluster.address, "--wait-for-nodes", "4m"))
    ask(AWAIT_DEMAND)
    node = cluster.add_node(TUNER_PROBE_HIDE="torch")
    ended(waiting)
    rig.assert_whole(4)

    assert "lacks the package torch" in refusal("torch", "--models", f"{rig.family},mlp")
    assert node.process.poll() is None


def test_an_address_where_nothing_answers_is_refused(rig):
    arguments = rig.run("--ray-address", f"127.0.0.1:{free_port()}")
    assert "no Ray cluster answers" in rig.cli(*arguments, expect=2).stderr
