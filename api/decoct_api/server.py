"""Running the API: its socket, its token, and the reconciler beside it."""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from decoct.errors import DecoctError
from decoct.home import LocalService, home
from decoct_api.app import create_app
from decoct_api.reconciler import reconciling
from decoct_api.service import Service
from decoct_store.broker import Broker
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from decoct_store.tables import ADMIN

log = logging.getLogger("decoct_api")


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DecoctError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port"
        ) from error


def serve_api(settings: ServiceSettings, listener: socket.socket) -> None:
    """Returns after TERM or Ctrl-C."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(settings.log_level.upper())
    service = Service(Store(settings), Broker(settings.broker_url))
    service.store.prepare()
    config = uvicorn.Config(
        create_app(service),
        log_level="info" if settings.log_level == "debug" else "warning",
        timeout_graceful_shutdown=2,  # an open event stream would hold the shutdown up for ever
    )
    url = _local_url(listener)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again after its shutdown
    with suppress(KeyboardInterrupt), _admin_token(service.store, settings, url), reconciling(service):
        log.info("Decoct is at %s, and its API description at %s/docs", url, url)
        uvicorn.Server(config).run([listener])


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _admin_token(store: Store, settings: ServiceSettings, url: str) -> Iterator[None]:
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
        yield
    finally:
        LocalService(url=url, token=token, pid=None).write(home())
