"""Running the API: its socket, its token, and the reconciler beside it."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import uvicorn

from decoct.errors import DecoctError
from decoct.home import LocalService, home
from decoct_api.app import create_app
from decoct_api.reconciler import reconciling
from decoct_api.service import Service
from decoct_store.broker import Broker
from decoct_store.logs import start_logging
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from decoct_store.tables import ADMIN

log = logging.getLogger("decoct_api")


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise DecoctError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port"
        ) from error
    # Connections inherit it. Without it, each answer's body waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class Tls(NamedTuple):
    certificate: Path
    key: Path


def serve_api(
    settings: ServiceSettings, listener: socket.socket, tls: Tls | None = None, *, with_link: bool = False
) -> None:
    """Returns after TERM or Ctrl-C. The link signs whoever can read this terminal in."""
    start_logging(settings)
    service = Service(Store(settings), Broker(settings.broker_url))
    service.store.prepare()
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        log_level="info" if settings.log_level == "debug" else "warning",
        timeout_graceful_shutdown=2,  # an open event stream would hold the shutdown up for ever
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    try:
        config.load()
    except OSError as error:
        raise DecoctError(
            f"The TLS certificate and key must be a pair of readable PEM files: {error}"
        ) from error
    url = f"{'https' if tls else 'http'}://{_local_address(listener)}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again after its shutdown
    with (
        suppress(KeyboardInterrupt),
        _admin_token(service.store, settings, url) as token,
        reconciling(service, settings),
    ):
        log.info("Decoct is at %s, and its API description at %s/docs", url, url)
        if with_link and settings.log_level in ("debug", "info"):
            link = service.store.sessions.start(token, "link")
            print(f"Sign in, once and within five minutes: {url}/ui/sign-in?link={link}", flush=True)
        # A page of jobs makes thousands of objects, and a full collection stalls every request.
        gc.freeze()
        gc.set_threshold(50_000)
        uvicorn.Server(config).run([listener])


def _local_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def _admin_token(store: Store, settings: ServiceSettings, url: str) -> Iterator[str]:
    """Tells local clients where the service is and how to get in, for as long as it runs."""
    known = LocalService.read(home())
    if settings.admin_token:
        token = settings.admin_token.get_secret_value()
        store.tokens.configure(token)
    else:
        token = (
            known.token if known and store.tokens.owner(known.token) == ADMIN else store.tokens.make().token
        )
    LocalService(url=url, token=token, pid=os.getpid()).write(home())
    try:
        yield token
    finally:
        LocalService(url=url, token=token, pid=None).write(home())
