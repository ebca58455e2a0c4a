"""The process's log on stderr: plain lines for a command, and for a server dated ones or JSON."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum

import msgspec

from worldstore.cli.terminal import visible, warn
from worldstore.engine import reducer_log
from worldstore.errors import printable


class LogFormat(StrEnum):
    text = "text"
    json = "json"


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


@contextmanager
def logging_to_stderr(served_as: LogFormat | None, level: LogLevel) -> Iterator[None]:
    """Below a warning, only the lines of `tx.log` are shown."""
    handler, reducers = _Lines(served_as), logging.getLogger(reducer_log.LOGGER)
    handler.setLevel(reducer_log.LEVELS[level])
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name == reducers.name)
    usual_level = reducers.level
    reducers.setLevel(handler.level)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        reducers.setLevel(usual_level)


class _Lines(logging.Handler):
    def __init__(self, served_as: LogFormat | None) -> None:
        super().__init__()
        self._served_as = served_as
        self._dated = logging.Formatter("%(asctime)s %(levelname)s %(message)s")

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._served_as is LogFormat.json:
                sys.stderr.write(f"{self._json(record)}\n")
                sys.stderr.flush()
            elif self._served_as is LogFormat.text:
                warn(*self._dated.format(record).split("\n"))
            else:
                warn(*f"{record.levelname.lower()}: {record.getMessage()}".split("\n"))
        except Exception:  # A server goes on when its log cannot be written.
            self.handleError(record)

    def _json(self, record: logging.LogRecord) -> str:
        context = getattr(record, "context", None) if record.name.startswith("worldstore") else None
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": printable(record.getMessage()),
            **(context or {}),
        }
        if trace := self._dated.formatException(record.exc_info) if record.exc_info else record.exc_text:
            entry["traceback"] = printable(trace)
        return visible(msgspec.json.encode(entry, enc_hook=str).decode())
