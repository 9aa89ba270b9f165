"""`decoct serve`, and its two halves."""

from pathlib import Path
from typing import Annotated

from typer import Option
lazy from filelock import FileLock, Timeout

from decoct.errors import DecoctError
lazy from decoct.home import home
lazy from decoct_api.server import Tls, listen, serve_api
lazy from decoct_store.broker import Broker
lazy from decoct_store.settings import embedded_queue, read_settings
lazy from decoct_store.store import Store
lazy from decoct_worker.app import work
lazy from decoct_worker.lifeline import companion

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API and a worker: on SQLite and a local folder, unless the environment says otherwise."""
    settings = read_settings()
    store = Store(settings)
    try:
        alone = FileLock(home() / "serve.lock", blocking=False).acquire()
    except Timeout:
        raise DecoctError(f"A service is running in {home()} already; stop it, or set DECOCT_HOME") from None
    with alone, listen(host, port) as listener:
        store.prepare()
        if settings.broker_url.endswith(str(embedded_queue())):
            embedded_queue().unlink(missing_ok=True)  # kombu never deletes a consumed message
            Broker(settings.broker_url).waiting()  # makes its tables before two processes race to
        with companion("decoct_worker.app", name="The worker"):
            serve_api(settings, listener, with_link=True)


def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    tls_certificate: Annotated[Path | None, Option(help="Speak HTTPS, with this PEM file.")] = None,
    tls_key: Annotated[
        Path | None, Option(help="The certificate's key, unless its file has that too.")
    ] = None,
) -> None:
    """Run the API alone."""
    if tls_key and not tls_certificate:
        raise DecoctError("--tls-key needs --tls-certificate")
    tls = Tls(tls_certificate, tls_key or tls_certificate) if tls_certificate else None
    with listen(host, port) as listener:
        serve_api(read_settings(), listener, tls)


def worker() -> None:
    """Run a worker alone, with a slot for each visible GPU, or one on the CPU."""
    work(read_settings())
