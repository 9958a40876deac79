"""An option in the wrong place is refused, where ignoring it would do harm."""

import pytest


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("purge?consumer=billing", b"", "consumer"),
        ("purge", b'{"key":"only"}', "every message"),
        ("produce?delay_ms=60000", b"2", "delay=30s"),
        ("produce?ttl_ms=60000", b"2", "ttl=30s"),
        ("ack?receipt_handle={handle}&action=nack", b"", "extend=0"),
    ],
)
def test_a_misplaced_option_changes_nothing(topic, route, body, named):
    topic.produce(1)
    (message,) = topic.take(1)

    answer = topic.post(route.format(handle=message["receipt_handle"]), body)

    assert named in answer.error(400)
    assert topic.consumer().counts() == {"leased": 1}


def test_a_null_name_makes_an_ephemeral_consumer(topic):
    answer = topic.post("consumers", b'{"name":null}')

    assert answer.expect(201)["ephemeral"]
