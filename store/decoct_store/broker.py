"""The broker only wakes workers. The database is the queue, so a message names no job.

A lost message delays a job until the next one, and a repeated message finds nothing to claim.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SqlTransport

from decoct.errors import DecoctError

QUEUE = "decoct"
WAKE_TASK = "decoct.wake"

SqlTransport.polling_interval = 0.1  # as an option, it would reach create_engine


class Broker:
    def __init__(self, url: str) -> None:
        if not url.startswith(("redis://", "rediss://", "sqla+sqlite:///")):
            raise DecoctError("DECOCT_BROKER_URL must be a redis://, rediss:// or sqla+sqlite:/// URL")
        for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            os.environ.pop(f"CELERY_{name}", None)  # another project's, and Celery would prefer them to ours
        self.celery = Celery("decoct", broker=url, set_as_current=False)
        self.celery.conf.update(
            task_default_queue=QUEUE,
            task_acks_late=True,  # with early acks, a busy worker would hoard a message
            task_ignore_result=True,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            broker_connection_max_retries=None,
            broker_transport_options=(
                {"socket_timeout": 10, "socket_connect_timeout": 5} if url.startswith("redis") else {}
            ),
        )

    def wake(self) -> None:
        with self._connection() as connection:
            self.celery.send_task(WAKE_TASK, connection=connection, retry=False)

    def waiting(self) -> int:
        """Wake-ups that no worker has taken yet."""
        with self._connection() as connection:
            return int(connection.default_channel.queue_declare(QUEUE).message_count)

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)  # kombu would otherwise try for ever
            try:
                yield connection
            finally:
                if isinstance(connection.transport, SqlTransport):
                    connection.default_channel.session.close()  # kombu does not, and the pool runs dry
