"""The guard would see Ray's question about the cloud. No socket here is aimed at its address."""

import socket
import subprocess
import sys
from unittest import mock
from urllib.parse import urlsplit

import pytest
import requests

WATCHED_REQUEST = """
import sys, requests
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and print(args[0]))
try:
    requests.get(sys.argv[1], timeout=1)
except requests.ConnectionError:
    pass
"""

UNGUARDABLE = """
import pathlib, sys, ray
from ray._private.node import Node
from tuner.execution.cluster.connection import connect
ray.init = None  # even a guard that fails starts nothing
{change}
connect(None, pathlib.Path(sys.argv[1]))
"""


def test_rays_metadata_query_would_be_intercepted(outbound, tmp_path):
    from ray._common.usage import usage_lib

    # Ray asks through `requests`, unless it finds the file that embedded Ray is given.
    with mock.patch("requests.get", side_effect=requests.ConnectionError) as get:
        (tmp_path / "present.yaml").write_text("{}")
        usage_lib.get_cluster_config_to_report(str(tmp_path / "present.yaml"))
        assert not get.called
        usage_lib.get_cluster_config_to_report(str(tmp_path / "absent.yaml"))
    urls = [call.args[0] for call in get.call_args_list]
    assert len(urls) == 3

    # `requests` announces its host to audit hooks before it connects...
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        announced = subprocess.check_output([sys.executable, "-c", WATCHED_REQUEST, url], text=True)
    assert announced.split() == ["127.0.0.1"]

    # ...and that announcement, made here without a socket, is refused and logged for Ray's hosts.
    for url in urls:
        assert requests.utils.should_bypass_proxies(url, None)
        with pytest.raises(OSError, match="allow no traffic"):
            sys.audit("socket.getaddrinfo", urlsplit(url).hostname, 80, 0, 0, 0)
    assert outbound.read_text().count("\n") == 3
    outbound.write_text("")


@pytest.mark.parametrize("change", ["ray.__version__ = '2.99.0'", "del Node.start_api_server"])
def test_a_ray_that_cannot_be_guarded_is_not_started(change, tmp_path):
    script = UNGUARDABLE.format(change=change)
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "InputError: Ray" in done.stderr and "is not started" in done.stderr
