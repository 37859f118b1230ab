"""Data and helpers that several test files use."""

import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
from click.testing import CliRunner

import tuner.cli

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SMALL_SPACE = {
    "mlp": {"steps": 90, "width": {"min": 16, "max": 48}},
    "informer": {"steps": 30, "width": 16, "lookback": 14, "batch_size": 16},
    "hierarchical": {"steps": 60, "history": 84},
}


def shop_sales(days=280, shops=("007", "=1+1", "north"), seed=0):
    """Daily sales with a weekly pattern, a drifting level and promotions."""
    rng = np.random.default_rng(seed)
    day = np.arange(days)
    frames = []
    for position, shop in enumerate(shops):
        promo = (rng.random(days) < 0.15).astype(int)
        level = 20 * (position + 1) + np.cumsum(rng.normal(0, 0.1, days))
        sales = level + 5 * np.sin(2 * np.pi * day / 7) + 8 * promo + rng.normal(0, 1, days)
        dates = pd.date_range("2024-01-01", periods=days)
        frames.append(pd.DataFrame({"shop": shop, "day": dates, "sales": sales, "promo": promo}))
    return pd.concat(frames, ignore_index=True)


def command(*arguments):
    return [sys.executable, "-m", "tuner", *map(str, arguments)]


def cli(*arguments, expect=0, **options):
    """Run the real command line in a new process."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def printed(*arguments):
    """What the command line prints, run in this process."""
    done = CliRunner().invoke(tuner.cli.tuner, list(map(str, arguments)))
    assert done.exit_code == 0, done.exception
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value
