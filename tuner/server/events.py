"""A job's progress as server-sent events."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any

from starlette.concurrency import run_in_threadpool

from tuner.errors import UnknownJobError
from tuner.server.statuses import Statuses
from tuner.views.summary import ACTIVE

POLL_SECONDS = 0.25
QUIET_SECONDS = 10  # proxies and clients drop a stream that stays silent


async def progress(statuses: Statuses, name: str) -> AsyncIterator[str]:
    """Statuses until the job ends, each with only the trials that changed since the last."""
    sent: Mapping[str, Any] = {"trials": []}
    sent_at = time.monotonic()
    while True:
        try:
            status = (await run_in_threadpool(statuses.of, name)).values
        except UnknownJobError:
            return
        if status != sent or time.monotonic() > sent_at + QUIET_SECONDS:
            known = {trial["number"]: trial for trial in sent["trials"]}
            changed = [trial for trial in status["trials"] if trial != known.get(trial["number"])]
            yield f"event: status\ndata: {json.dumps(status | {'trials': changed})}\n\n"
            sent, sent_at = status, time.monotonic()
        if status["state"] not in ACTIVE:
            return
        await asyncio.sleep(POLL_SECONDS)
