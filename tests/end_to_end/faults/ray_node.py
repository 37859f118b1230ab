"""python ray_node.py HOST:PORT GPUS: a Ray node of one core.

`ray start --address` does not run with the switch that keeps Ray on loopback, so this starts a
node as Ray's own `cluster_utils` does, in a process that a test can kill.
"""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    ports = (
        "node_manager_port",
        "dashboard_agent_listen_port",
        "min_worker_port",
        "max_worker_port",
    )
    resources = {"num_cpus": 1, "num_gpus": int(sys.argv[2]), "object_store_memory": 100 * 2**20}
    any_port = dict.fromkeys(ports, 0)
    options = RayParams(gcs_address=sys.argv[1], include_log_monitor=False, **resources, **any_port)
    node = Node(options, head=False)
    print("Ray runtime started", flush=True)
    signal.pause()
