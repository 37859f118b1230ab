"""Tells whose process is at the other end of a loopback connection."""

import os
import socket
import sys
from pathlib import Path

TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))


def is_own(connection: socket.socket) -> bool:
    """Whether this user or root opened it. Only Linux says; elsewhere, every user counts."""
    if not TABLES[0].exists():
        return True
    theirs, ours = _as_listed(connection.getpeername()), _as_listed(connection.getsockname())
    for table in filter(Path.exists, TABLES):
        for line in table.read_text().splitlines()[1:]:
            _, local, remote, _, _, _, _, user, _, inode, *_ = line.split()
            # A socket that is already closed has no inode, and is listed as root's.
            if local.endswith(theirs) and remote.endswith(ours) and inode != "0":
                return int(user) in (os.geteuid(), 0)
    return False


def _as_listed(address: tuple[str, int]) -> str:
    host, port = address
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
