"""Assembles the service and runs it."""

import ipaddress
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from filelock import FileLock, Timeout

from tuner.errors import ConflictError, InputError
from tuner.server import model_routes, pages, routes
from tuner.server.errors import handle_errors
from tuner.server.gate import Gate
from tuner.server.login import Logins
from tuner.server.service import Service
from tuner.server.settings import (
    Settings,
    given_token,
    new_token,
    service_folder,
    stored_token,
    token_file,
)
from tuner.store.folder import Workspace
from tuner.system.machine import describe_resources

log = logging.getLogger(__name__)

SLOW_THREADS = 32
SHUTDOWN_SECONDS = 2  # event streams would otherwise hold the service open


def create_app(workspace: Workspace, settings: Settings, token: str) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.service = Service(workspace, settings)
        app.state.slow_threads = CapacityLimiter(SLOW_THREADS)
        with app.state.service.running():
            yield

    app = FastAPIOffline(
        title="tuner",
        summary="Hyperparameter tuning for time-series forecasting",
        version=version("tuner"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},  # it would send the address to a third party
    )
    app.state.logins = Logins(token)
    for router in (routes.router, model_routes.router, routes.public, pages.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=pages.STATIC))
    app.add_middleware(Gate, token=token, max_upload_bytes=settings.max_upload_mb * 2**20)
    handle_errors(app, workspace)
    return app


def serve(workspace: Workspace, settings: Settings) -> None:
    """Run until interrupted."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tuner").setLevel(logging.INFO)
    resources = describe_resources(settings)
    with _sole_service(workspace), _listen(settings.host, settings.port) as listener:
        token = given_token() or stored_token(workspace) or new_token(workspace)
        host, port = listener.getsockname()[:2]
        log.info(
            "Serving %s at http://%s:%s", workspace.path, f"[{host}]" if ":" in host else host, port
        )
        log.info("The token is in %s", "TUNER_TOKEN" if given_token() else token_file(workspace))
        log.info("%s job(s) at a time, with %s", settings.concurrency, resources)
        if not ipaddress.ip_address(host).is_loopback:
            log.warning("Traffic is not encrypted: put a TLS proxy between this and other machines")
        config = uvicorn.Config(
            create_app(workspace, settings, token),
            log_level="warning",
            lifespan="on",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _sole_service(workspace: Workspace) -> FileLock:
    service_folder(workspace).mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(service_folder(workspace) / "lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise ConflictError(f"another service is using {workspace.path}") from None
    return lock


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, each response on a reused one stalls for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
