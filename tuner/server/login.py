"""A browser's login: a signed cookie that lets it read, and a proof that lets it act.

A browser adds its cookies to requests that other pages cause, and sends them to every port of a
host. So only the service's own pages hold the proof, which they send as a header.
"""

import secrets
from dataclasses import dataclass

from itsdangerous import Signer, TimestampSigner
from starlette.requests import HTTPConnection
from starlette.responses import Response

PROOF_HEADER = "X-CSRF-Token"
LOGIN_SECONDS = 30 * 86400
FROM_ELSEWHERE = ("same-site", "cross-site")


@dataclass(frozen=True)
class Logins:
    """The service stores none. A new token ends them all."""

    token: str

    def begin(self, request: HTTPConnection, response: Response) -> str:
        """Set the cookie, and return its proof."""
        cookie = self._cookies.sign(secrets.token_urlsafe(16)).decode()
        secure = request.url.scheme == "https"
        response.set_cookie(
            _name(request), cookie, LOGIN_SECONDS, secure=secure, httponly=True, samesite="strict"
        )
        return self._proofs.get_signature(cookie).decode()

    def end(self, request: HTTPConnection, response: Response) -> None:
        response.delete_cookie(_name(request), httponly=True, samesite="strict")

    def allows(self, request: HTTPConnection) -> bool:
        cookie = request.cookies.get(_name(request), "")
        if not self._cookies.validate(cookie, LOGIN_SECONDS):
            return False
        if request.scope["method"] == "GET":  # some of which start a fit
            return request.headers.get("sec-fetch-site") not in FROM_ELSEWHERE
        return self._proofs.verify_signature(cookie, request.headers.get(PROOF_HEADER, ""))

    @property
    def _cookies(self) -> TimestampSigner:
        return TimestampSigner(self.token, salt="cookie")

    @property
    def _proofs(self) -> Signer:
        return Signer(self.token, salt="proof")


def _name(request: HTTPConnection) -> str:
    """Two services on one host must not replace each other's cookie."""
    _, _, port = request.headers.get("host", "").rpartition(":")
    return f"tuner-{port}" if port.isascii() and port.isdigit() else "tuner"
