"""What a call raises when the broker refuses it or cannot be reached."""


class DrayError(Exception):
    """`code` is stable, and `status` is HTTP's, or 0 if no answer came.

    `uncertain` says that the request may have taken effect all the same.
    """

    def __init__(self, message: str, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.uncertain = status in (500, 502, 504) or code == "outcome_unknown"
        self.retry_after = 0.0


class InvalidRequestError(DrayError):
    """The request is wrong, or a message does not fit its topic's schema."""


class TooLargeError(InvalidRequestError):
    """A payload or a batch is past a limit."""


class UnauthenticatedError(DrayError):
    """The user or the password is missing or wrong."""


class ForbiddenError(DrayError):
    """The user lacks the right."""


class NotFoundError(DrayError):
    """There is no such topic, consumer or message."""


class ConflictError(DrayError):
    """A rule about names, children, order, dead letters or schemas forbids it."""


class AlreadyExistsError(ConflictError):
    """A topic or a consumer has that name."""


class LeaseLostError(DrayError):
    """The lease is over, so the message may be with someone else."""


class FullError(DrayError):
    """The disk or the topic has no room for a produce."""


class UnavailableError(DrayError):
    """A fault that may pass, and that outlasted the tries."""


class OutcomeUnknownError(DrayError):
    """A change may or may not have taken effect. Its `__cause__` says why."""

    def __init__(self, message: str, code: str = "outcome_unknown", status: int = 0) -> None:
        super().__init__(message, code, status)


_BY_CODE: dict[str, type[DrayError]] = {
    "consumer_exists": AlreadyExistsError,
    "lease_gone": LeaseLostError,
    "topic_exists": AlreadyExistsError,
}

_BY_STATUS: dict[int, type[DrayError]] = {
    400: InvalidRequestError,
    401: UnauthenticatedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    507: FullError,
    **dict.fromkeys((408, 421, 429, 500, 502, 503, 504), UnavailableError),
}


def error_from(status: int, code: str, message: str) -> DrayError:
    kind = _BY_CODE.get(code) or _BY_STATUS.get(status, DrayError)
    return kind(message, code, status)


def outcome_unknown(cause: DrayError) -> OutcomeUnknownError:
    error = OutcomeUnknownError(
        f"it may or may not have taken effect: {cause}", status=cause.status
    )
    error.__cause__ = cause
    return error
