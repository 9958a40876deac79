"""Makes one coroutine a plain method of `Client` and an awaitable one of `AsyncClient`."""

import functools
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from ._transport import Transport

if TYPE_CHECKING:
    from ._client import AsyncClient, Client

P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)


class Operations:
    """A group of calls that both clients have. One cannot call another: they share functions."""

    _transport: Transport


class Operation(Protocol[P, T_co]):
    """Tells a type checker which of the two it is."""

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T_co]: ...

    @overload
    def __get__(
        self, client: "AsyncClient", owner: type
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def operation(call: Callable[Concatenate[Any, P], Coroutine[Any, Any, T_co]]) -> Operation[P, T_co]:
    @functools.wraps(call)
    def method(client: Operations, /, *args: P.args, **kwargs: P.kwargs) -> object:
        return client._transport.finish(call(client, *args, **kwargs))

    return cast("Operation[P, T_co]", method)
