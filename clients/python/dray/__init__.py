"""A client for the Dray message broker. Begin with `Client` or `AsyncClient`."""

from ._client import AsyncClient, Client
from ._errors import (
    AlreadyExistsError,
    ConflictError,
    DrayError,
    ForbiddenError,
    FullError,
    InvalidRequestError,
    LeaseLostError,
    NotFoundError,
    OutcomeUnknownError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from ._messages import Delivery, Message, Outgoing, Page, Produced
from ._priority import PriorityItem, PriorityMessage, PriorityOutcome
from ._settlement import HandOff, Reject, Retry

__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "Client",
    "ConflictError",
    "Delivery",
    "DrayError",
    "ForbiddenError",
    "FullError",
    "HandOff",
    "InvalidRequestError",
    "LeaseLostError",
    "Message",
    "NotFoundError",
    "OutcomeUnknownError",
    "Outgoing",
    "Page",
    "PriorityItem",
    "PriorityMessage",
    "PriorityOutcome",
    "Produced",
    "Reject",
    "Retry",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
]
