"""Loaded by every Python process that the tests start, through PYTHONPATH.

It stops any look-up of, or connection to, another host before it leaves the process, and writes
the attempt to $TUNER_TEST_OUTBOUND, which must be empty after each test. Tests can ask for more
through the other variables of `probes`.
"""

import ipaddress
import os
import socket
import sys


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    if host in (None, "", "localhost", socket.gethostname()):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _refuse_outbound(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not _is_local(host):
        with open(os.environ["TUNER_TEST_OUTBOUND"], "a") as log:  # noqa: PTH123
            log.write(f"{sys.argv[:2]} {event} {host}\n")
        raise OSError(f"the tests allow no traffic to {host}")


if "TUNER_TEST_OUTBOUND" in os.environ:
    sys.addaudithook(_refuse_outbound)
    # A proxy on loopback would carry Ray's question about the cloud past the hook.
    unproxied = (os.getenv("no_proxy") or os.getenv("NO_PROXY") or "").split(",")
    unproxied += ["127.0.0.1", "169.254.169.254", "metadata.google.internal"]
    os.environ["no_proxy"] = ",".join(filter(None, dict.fromkeys(unproxied)))

if any(name.startswith("TUNER_PROBE_") for name in os.environ):
    import probes

    probes.install()
