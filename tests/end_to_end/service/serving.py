"""A real `tuner serve` in a process of its own, and small jobs to give it."""

import os
import re
import subprocess

import httpx
import psutil
from support import command, is_alive, shop_sales, wait_until

TOKEN = "a-token-for-tests"
SALES = shop_sales(days=120).to_csv(index=False).encode()
TINY = {
    "horizon": 7,
    "time": "day",
    "id": "shop",
    "target": "sales",
    "models": "mlp",
    "folds": 1,
    "workers": 1,
    "space": {"mlp": {"steps": 20, "width": {"min": 8, "max": 32}}},
}


class Api(httpx.Client):
    def __init__(self, url, token=TOKEN):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=180)

    def upload(self, content=SALES, filename="sales.csv"):
        answer = self.post("/datasets", files={"file": (filename, content)})
        return answer.raise_for_status().json()["id"]

    def submit(self, headers=None, **options):
        return self.post("/jobs", json={"dataset": self.upload()} | TINY | options, headers=headers)

    def status(self, name):
        return self.get(f"/jobs/{name}").raise_for_status().json()

    def ended(self, name):
        wait_until(lambda: self.status(name)["state"] not in ("queued", "running"), 300)
        return self.status(name)


class Server:
    def __init__(self, workspace, *options, token=TOKEN):
        self.workspace, self.options, self.token = workspace, options, token
        self.log = workspace.with_suffix(".log")
        self.port = 0

    def start(self):
        """A second start takes the same port."""
        arguments = ("--workspace", self.workspace, "--port", self.port, *self.options)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command("serve", *arguments),
                stderr=log,
                env=os.environ | {"TUNER_TOKEN": self.token},
            )
        self.url, self.port = wait_until(self._address).groups()
        self.api = Api(self.url, self.token or "none")
        self.api.get("/health").raise_for_status()
        return self

    def end(self, signal="terminate"):
        """Whatever the signal, nothing that the service started may outlive it."""
        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children(recursive=True)
            getattr(self.process, signal)()
            self.process.wait(60)
            wait_until(lambda: not any(map(is_alive, children)), 60)
        self.api.close()

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"(http://\S+:(\d+))\n", self.log.read_text())

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.end()
