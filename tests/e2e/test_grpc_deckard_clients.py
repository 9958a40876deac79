"""Deckard's service as other clients meet it: grpcurl, Go, and the examples in docs/grpc.md."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from deckard_wire import METHODS, PROTOS, Deckard, pb
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.wrappers_pb2 import StringValue
from harness import PROJECT, ROOT, clean_environment
from priority_wire import Queue
from test_guides import steps_of
from wire import PATIENCE_S

BROKER_FLAGS = ("--grpc-port", "0")
IS_SECURED = True

SERVICE = "blipai.deckard.Deckard"
AUTHORIZATION = ROOT.headers["Authorization"]
PAGE = PROJECT / "docs" / "grpc.md"

# What clients that were built from Deckard's own schema expect. Stubs made from ours would follow
# any mistake in it. A field with no type is a string.
FIELDS = {
    "AddRequest": "1 messages []AddMessage",
    "AddMessage": "1 id; 3 string_payload; 4 queue; 6 timeless bool; 7 ttl_minutes int64; "
    "8 description; 10 payload {Any}; 11 metadata {string}; 12 score double",
    "AddResponse": "1 created_count int64; 2 updated_count int64",
    "PullRequest": "1 queue; 2 amount int32; 3 score_filter int64; 4 max_score double; "
    "5 min_score double; 6 ack_deadline_ms int64",
    "PullResponse": "1 messages []Message",
    "Message": "1 id; 2 description; 3 queue; 4 metadata {string}; 5 string_payload; "
    "6 score double; 7 breakpoint; 8 payload {Any}; 9 diagnostics MessageDiagnostics",
    "MessageDiagnostics": "1 acks int64; 2 nacks int64; 3 consecutive_acks int64; "
    "4 consecutive_nacks int64",
    "AckRequest": "1 id; 2 queue; 3 score_subtract double; 4 breakpoint; 5 reason; "
    "6 lock_ms int64; 7 removeMessage bool; 10 score double",
    "AckResponse": "1 success bool; 2 removal_response RemoveResponse",
    "CountRequest": "1 queue",
    "CountResponse": "1 count int64",
    "RemoveRequest": "1 ids []string; 2 queue",
    "RemoveResponse": "1 cacheRemoved int64; 2 storageRemoved int64",
    "FlushRequest": "",
    "FlushResponse": "1 success bool",
    "GetByIdRequest": "1 queue; 2 id",
    "GetByIdResponse": "1 message Message; 2 found bool; 3 human_readable_payload {string}",
    "EditQueueRequest": "1 queue; 2 configuration QueueConfiguration",
    "EditQueueResponse": "1 queue; 2 success bool",
    "GetQueueRequest": "1 queue",
    "GetQueueResponse": "1 queue; 2 configuration QueueConfiguration",
    "QueueConfiguration": "1 max_elements int64",
}


def type_of(field):
    message = field.message_type
    if message and message.GetOptions().map_entry:
        return f"{{{type_of(message.fields_by_name['value'])}}}"
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return "[]" * field.is_repeated + (message.name if message else scalar)


def test_the_schema_has_the_protocols_names_numbers_and_types():
    assert {
        name: "; ".join(
            f"{field.number} {field.name} {type_of(field)}".removesuffix(" string")
            for field in message.fields
        )
        for name, message in pb.DESCRIPTOR.message_types_by_name.items()
    } == FIELDS


def find_client(name, tool):
    path = shutil.which(name, path=PROJECT / "build" / "clients") or shutil.which(name)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no {name}: `make test-clients` makes it where there is {tool}")
    return path


def run(folder, *command, status=0):
    """Returns all that it printed."""
    result = subprocess.run(
        command,
        cwd=folder,
        env=clean_environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


@pytest.fixture
def grpcurl(broker, tmp_path):
    """It is given no schema."""
    command = [find_client("grpcurl", "micromamba"), "-plaintext"]
    command += ["-H", f"authorization: {AUTHORIZATION}"]

    def grpcurl(*words, request=None, status=0):
        data = [] if request is None else ["-d", json.dumps(request)]
        return run(tmp_path, *command, *data, broker.grpc_address, *words, status=status)

    return grpcurl


def test_grpcurl_lists_and_describes_the_service(grpcurl):
    assert SERVICE in grpcurl("list").split()
    assert grpcurl("list", SERVICE).split() == sorted(f"{SERVICE}.{name}" for name in METHODS)
    assert "rpc Nack ( .blipai.deckard.AckRequest )" in grpcurl("describe", SERVICE)
    message = grpcurl("describe", "blipai.deckard.AddMessage")
    assert "map<string, .google.protobuf.Any> payload = 10;" in message
    assert "string string_payload = 3;" in message


def test_grpcurl_writes_and_shows_typed_payloads(grpcurl, broker, client, topic_name):
    text = {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": "té"}
    own = {"@type": "type.googleapis.com/blipai.deckard.CountRequest", "queue": "q"}
    message = {"id": "a", "queue": topic_name, "score": 2.5, "payload": {"text": text, "own": own}}
    added = grpcurl(f"{SERVICE}/Add", request={"messages": [{**message, "timeless": True}]})
    assert json.loads(added) == {"createdCount": "1"}
    with Deckard(broker, topic_name) as queue:
        assert StringValue.FromString(queue.get("a").payload["text"].value).value == "té"

    Queue(client, topic_name).add("a", payload="AP8=", payload_encoding="base64")
    binary = {"@type": "type.googleapis.com/google.protobuf.BytesValue", "value": "AP8="}
    message["payload"]["payload"] = binary
    pulled = grpcurl(f"{SERVICE}/Pull", request={"queue": topic_name})
    assert json.loads(pulled) == {"messages": [{**message, "diagnostics": {}}]}


def test_grpcurl_shows_a_refusal(grpcurl):
    printed = grpcurl(f"{SERVICE}/GetById", request={"queue": "q"}, status=64 + 3)
    assert "Code: InvalidArgument\n  Message: the id is empty" in printed


def test_a_go_client_uses_every_method(broker, client, topic_name, tmp_path):
    run(tmp_path, find_client("go-client", "Go"), broker.grpc_address, AUTHORIZATION, topic_name)
    queue = Queue(client, topic_name)
    assert [(each["id"], each["payload"]) for each in queue.pull()] == [("left", "from Go")]
    assert queue.details()["max_elements"] == 7


def test_the_pages_grpcurl_commands_print_what_it_shows(start_broker, tmp_path):
    program, broker = find_client("grpcurl", "micromamba"), start_broker(*BROKER_FLAGS)
    steps = steps_of(PAGE.read_text().replace("localhost:8081", broker.grpc_address))
    assert steps
    for step in steps:
        printed = run(tmp_path, "bash", "-c", step.command.replace("grpcurl", program, 1))
        assert step.shows(printed), f"$ {step.command}\n{printed}"


def test_the_pages_python_program_prints_what_it_shows(start_broker, tmp_path):
    page = PAGE.read_text().replace("localhost:8081", start_broker(*BROKER_FLAGS).grpc_address)
    (program,) = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    shutil.copy(PROTOS / "deckard_service.proto", tmp_path)
    (shown,) = re.findall(r"print\(.*\)  # (.*)", program)
    assert run(tmp_path, sys.executable, "-c", program) == f"{shown}\n"
