"""What a delivery worker asks of a receiver, and how a receiver says that it failed."""

import ssl
from pathlib import Path
from typing import Protocol

from irdrone.core.errors import UsageError
from irdrone.service.store import Record

TIMEOUT_S = 10.0


class DeliveryError(Exception):
    """A failure that may be due to the event or to the receiver. The message holds no URL and no secret."""


class RefusedError(DeliveryError):
    """The receiver will never take this event."""


class UnavailableError(DeliveryError):
    """The receiver takes no event now, and wants none for `wait_s`."""

    def __init__(self, reason: str, wait_s: float = 0.0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


class Receiver(Protocol):
    """Its methods raise `DeliveryError`, or `OSError` if it cannot be reached.

    Attributes:
        parallel: how many threads may be in `send` at once.
    """

    parallel: int

    def connect(self) -> None:
        """Make sure of a standing connection, if this kind has one."""

    def send(self, record: Record) -> None:
        """Return only once the event was accepted."""

    def close(self) -> None: ...


def reason_for(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return (error.strerror or "the connection failed") if isinstance(error, OSError) else str(error)


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the certificates in `ca_file`, or else the system's."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise UsageError(f"{ca_file}: is not a readable file of PEM certificates") from None
