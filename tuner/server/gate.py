"""Checks each request's token or login, and its size, before any of its body is read."""

import base64
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tuner.planning.yaml_files import MAX_YAML_BYTES
from tuner.server.errors import refusal
from tuner.server.login import PROOF_HEADER, Logins

LOGIN = "/login"
MAX_JSON_BYTES = MAX_YAML_BYTES
CHALLENGES = (b"Bearer", b'Basic realm="tuner"')  # the second makes a browser ask for the token
RESPONSE_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    token: str
    max_upload_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, path = Headers(scope=scope), scope["path"]
        limit = self.max_upload_bytes if path == "/datasets" else MAX_JSON_BYTES
        too_large, received = f"body: the limit is {limit:,} bytes", 0

        async def receive_within_limit() -> Message:  # a chunked body declares no length
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        answer = self.app
        if self._admits(scope, headers):
            if int(headers.get("content-length", 0)) > limit:
                answer = refusal(413, too_large)
        elif _is_page(scope, headers):
            scope = {**scope, "path": LOGIN}  # in its place, so that a reload then shows the page
        else:
            answer = denial = refusal(401, "send the service's token: Authorization: Bearer TOKEN")
            challenges = CHALLENGES[:1] if PROOF_HEADER in headers else CHALLENGES
            denial.raw_headers += [(b"www-authenticate", challenge) for challenge in challenges]
        return await answer(scope, receive_within_limit, send_with_headers)

    def _admits(self, scope: Scope, headers: Headers) -> bool:
        method, path = scope["method"], scope["path"]
        if (method, path) == ("POST", LOGIN):  # or a login could renew itself for ever
            return self._has_token(headers, method)
        return (
            path in ("/health", LOGIN)
            or path.startswith("/static/")
            or self._has_token(headers, method)
            or Logins(self.token).allows(HTTPConnection(scope))
        )

    def _has_token(self, headers: Headers, method: str) -> bool:
        scheme, _, text = headers.get("authorization", "").partition(" ")
        offered = text.strip().encode("latin-1")
        # A browser repeats its login on requests that other sites cause, so that one only reads.
        if scheme.lower() == "basic" and method == "GET":
            try:
                offered = base64.b64decode(offered).partition(b":")[2]
            except ValueError:
                return False
        elif scheme.lower() != "bearer":
            return False
        return secrets.compare_digest(offered, self.token.encode())


def _is_page(scope: Scope, headers: Headers) -> bool:
    """Whether a person asks for a page, rather than its script for a part of one."""
    has_pages = scope["path"] == "/" or scope["path"].startswith("/ui/")
    return has_pages and scope["method"] == "GET" and PROOF_HEADER not in headers
