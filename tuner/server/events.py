"""A job's progress as server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi.sse import ServerSentEvent
from starlette.concurrency import run_in_threadpool

from tuner.errors import UnknownJobError
from tuner.server.statuses import Statuses
from tuner.views.summary import ACTIVE

POLL_SECONDS = 0.25


async def progress(statuses: Statuses, name: str) -> AsyncIterator[ServerSentEvent]:
    """Statuses until the job ends, each with only the trials that changed since the last."""
    sent: Mapping[str, Any] = {"trials": []}
    while True:
        try:
            status = (await run_in_threadpool(statuses.of, name)).values
        except UnknownJobError:
            return
        if status != sent:
            known = {trial["number"]: trial for trial in sent["trials"]}
            changed = [trial for trial in status["trials"] if trial != known.get(trial["number"])]
            yield ServerSentEvent(event="status", raw_data=json.dumps(status | {"trials": changed}))
            sent = status
        if status["state"] not in ACTIVE:
            return
        await asyncio.sleep(POLL_SECONDS)
