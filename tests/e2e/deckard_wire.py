"""Deckard's service through grpcio, on stubs that grpcio-tools makes when this is imported."""

import sys
from unittest import mock

import grpc
import pytest
from grpc_wire import open_channel
from harness import PROJECT, ROOT
from wire import PATIENCE_S

PROTOS = PROJECT / "src" / "api" / "grpc" / "proto"

with mock.patch.object(sys, "path", [*sys.path, str(PROTOS)]):
    pb, services = grpc.protos_and_services("deckard_service.proto")

METHODS = pb.DESCRIPTOR.services_by_name["Deckard"].methods_by_name


class Deckard:
    """A connection, and the queue that its requests name unless they say otherwise."""

    def __init__(self, broker, name, login=ROOT):
        self.name = name
        self.channel = open_channel(broker)
        self.stub = services.DeckardStub(self.channel)
        self.metadata = [("authorization", login.headers["Authorization"])] if login else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def request(self, method, **fields):
        kind = METHODS[method].input_type
        if "queue" in kind.fields_by_name:
            fields.setdefault("queue", self.name)
        return getattr(pb, kind.name)(**fields)

    def call(self, method, timeout=PATIENCE_S, **fields):
        request = self.request(method, **fields)
        return getattr(self.stub, method)(request, timeout=timeout, metadata=self.metadata)

    def message(self, message_id, **fields):
        return {"id": message_id, "queue": self.name, "timeless": True, **fields}

    def add_all(self, messages):
        """Returns how many were created, and how many updated."""
        reply = self.call("Add", messages=messages)
        return reply.created_count, reply.updated_count

    def add(self, *ids, **fields):
        return self.add_all([self.message(each, **fields) for each in ids])

    def add_scored(self, **scores):
        messages = [self.message(name, score=score) for name, score in scores.items()]
        assert self.add_all(messages) == (len(scores), 0)

    def pull(self, amount=1000, **fields):
        return list(self.call("Pull", amount=amount, **fields).messages)

    def pull_ids(self, amount=1000, **fields):
        return [message.id for message in self.pull(amount, **fields)]

    def settle(self, method, message_id, **fields):
        return self.call(method, id=message_id, **fields).success

    def get(self, message_id, **fields):
        """The message, or None."""
        reply = self.call("GetById", id=message_id, **fields)
        assert reply.found == reply.HasField("message")
        return reply.message if reply.found else None

    def count(self, **fields):
        return self.call("Count", **fields).count

    def remove(self, *ids, **fields):
        reply = self.call("Remove", ids=ids, **fields)
        assert reply.cacheRemoved == reply.storageRemoved
        return reply.storageRemoved

    def set_limit(self, max_elements, **fields):
        return self.call("EditQueue", configuration={"max_elements": max_elements}, **fields)

    def limit(self):
        return self.call("GetQueue").configuration.max_elements


def refusal(action, *arguments, **fields):
    """The status of a call that must fail, as "NAME: message"."""
    with pytest.raises(grpc.RpcError) as caught:
        action(*arguments, **fields)
    return f"{caught.value.code().name}: {caught.value.details()}"
