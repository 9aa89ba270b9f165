"""The service's own log, as text or as a JSON object a line."""

import logging

from pythonjsonlogger.json import JsonFormatter

from decoct_store.settings import ServiceSettings


def start_logging(settings: ServiceSettings) -> None:
    """A record that is about a job has its id as `job`, and its `attempt`."""
    handler = logging.StreamHandler()
    if settings.log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True)
        )
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(job)-16s %(message)s", defaults={"job": "-"}))
    logging.basicConfig(handlers=[handler])
    for package in ("decoct_api", "decoct_worker"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
