"""Mistakes that emulators of SQS have made in sending."""

from sqs_support import one_encoding
from test_sqs_send import attributes_md5, binary, counts, entries, md5, receive, send_fifo, text


def test_no_attributes_omits_both_the_map_and_its_md5(sqs, make_queue):
    url = make_queue()
    sent = sqs.send_message(QueueUrl=url, MessageBody="x", MessageAttributes={})
    assert sent.keys() == {"MessageId", "MD5OfMessageBody", "ResponseMetadata"}
    sqs.send_message(QueueUrl=url, MessageBody="x", MessageAttributes={"unasked": text("v")})
    for message in receive(sqs, url, 2, names=["other"]):
        assert not message.keys() & {"MessageAttributes", "MD5OfMessageAttributes"}


def test_a_data_type_with_a_label_is_returned_and_hashed_whole(sqs, make_queue):
    url = make_queue()
    attributes = {"n": text("1", "Number.java.lang.Long"), "b": binary(b"1", "Binary.png")}
    sent = sqs.send_message(QueueUrl=url, MessageBody="x", MessageAttributes=attributes)
    (message,) = receive(sqs, url)
    assert message["MessageAttributes"] == attributes
    assert sent["MD5OfMessageAttributes"] == attributes_md5(attributes)
    assert message["MD5OfMessageAttributes"] == attributes_md5(attributes)


def test_a_trace_header_sent_alone_or_in_a_batch_gets_its_md5(sqs, make_queue):
    url = make_queue()
    trace = "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1"
    system = {"AWSTraceHeader": text(trace)}
    alone = sqs.send_message(QueueUrl=url, MessageBody="x", MessageSystemAttributes=system)
    batch = sqs.send_message_batch(
        QueueUrl=url, Entries=entries("x", MessageSystemAttributes=system)
    )
    for sent in (alone, *batch["Successful"]):
        assert sent["MD5OfMessageSystemAttributes"] == attributes_md5(system)
        assert "MD5OfMessageAttributes" not in sent
    for message in receive(sqs, url, 2):
        assert message["Attributes"]["AWSTraceHeader"] == trace
        assert "MessageAttributes" not in message


def test_a_body_with_cr_or_a_literal_entity_comes_back_the_same(sqs, make_queue):
    url = make_queue()
    body = ' a\r\nb\r&quot; "<&>" ]]> %41+ '
    assert sqs.send_message(QueueUrl=url, MessageBody=body)["MD5OfMessageBody"] == md5(body)
    assert receive(sqs, url)[0]["Body"] == body


def test_a_fifo_batch_keeps_entry_order_each_with_a_sequence_number(sqs, make_queue):
    url = make_queue(fifo=True, ContentBasedDeduplication="true")
    bodies = list("9876543210")
    answer = sqs.send_message_batch(QueueUrl=url, Entries=entries(*bodies, MessageGroupId="g"))
    numbers = [entry["SequenceNumber"] for entry in answer["Successful"]]
    assert sorted(set(numbers), key=int) == numbers
    received = receive(sqs, url, 10)
    assert [message["Body"] for message in received] == bodies
    assert [message["Attributes"]["SequenceNumber"] for message in received] == numbers


def test_a_duplicate_fifo_send_gets_the_first_ids_and_its_own_md5s(sqs, make_queue):
    url = make_queue(fifo=True)
    first = send_fifo(sqs, url, "d", body="first")
    attributes = {"a": text("v")}
    again = sqs.send_message(
        QueueUrl=url,
        MessageBody="second",
        MessageGroupId="another",
        MessageDeduplicationId="d",
        MessageAttributes=attributes,
    )
    assert (again["MessageId"], int(again["SequenceNumber"])) == first
    assert again["MD5OfMessageBody"] == md5("second")
    assert again["MD5OfMessageAttributes"] == attributes_md5(attributes)
    assert counts(sqs, url) == (1, 0)


@one_encoding
def test_one_dedup_id_in_two_groups_is_delivered_twice_in_scope_message_group(sqs, make_queue):
    url = make_queue(fifo=True, DeduplicationScope="messageGroup")
    groups = [f"g{i}" for i in range(8)]  # so some share a partition
    sent = [send_fifo(sqs, url, "d", group) for group in groups]
    assert [send_fifo(sqs, url, "d", group) for group in groups] == sent
    assert {m["MessageId"] for m in receive(sqs, url, 8)} == {stamp[0] for stamp in sent}


def test_a_group_id_on_a_standard_queue_is_accepted(sqs, make_queue):
    url = make_queue()
    sqs.send_message_batch(QueueUrl=url, Entries=entries("a", "b", MessageGroupId="tenant"))
    for _ in range(2):
        assert receive(sqs, url)[0]["Attributes"]["MessageGroupId"] == "tenant"
