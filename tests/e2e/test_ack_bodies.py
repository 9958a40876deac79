"""A body that asks an ack to be something else."""

import pytest


@pytest.mark.parametrize("body", [{"action": "nack"}, {"reason": ["x"], "extend": 0}])
def test_a_body_that_asks_for_a_nack_acks_nothing(topic, body):
    topic.produce(1)
    handle = topic.take_one()["receipt_handle"]
    assert "extend=0" in topic.post("ack", body, receipt_handle=handle).error(400)
    topic.post("ack", {"receipt_handles": [handle], **body}).error(400)
    assert topic.consumer().counts() == {"leased": 1}


@pytest.mark.parametrize("body", [{}, {"note": {"action": "nack"}}, b"done"])
def test_any_other_body_of_a_single_ack_is_ignored(topic, body):
    topic.produce(1)
    topic.post("ack", body, receipt_handle=topic.take_one()["receipt_handle"]).expect(204)
