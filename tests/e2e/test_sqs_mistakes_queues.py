"""Mistakes that other implementations of SQS have made about queues."""

import json

from harness import eventually
from sqs_support import ENCODINGS, name_of, post_json, refused, sqs_client


def test_a_json_error_has_the_header_with_its_code(client):
    answer = post_json(client, "GetQueueUrl", {"QueueName": "missing"})

    assert answer.headers["x-amzn-query-error"] == "AWS.SimpleQueueService.NonExistentQueue;Sender"


def test_a_node_that_is_still_starting_refuses_in_the_encoding_that_it_is_asked_in(start_cluster):
    first, second = start_cluster(2).nodes
    second.stop()
    first.stop()
    first.launch()
    eventually(lambda: "cannot be reached yet" in first.log)

    for encoding in ENCODINGS:
        with refused("ServiceUnavailable", 503, "catch up"):
            sqs_client(first, encoding).list_queues()
    answer = post_json(first.client(), "ListQueues", {})
    assert answer.headers["x-amzn-query-error"] == "ServiceUnavailable;Receiver"
    assert answer.headers["x-amzn-RequestId"]


def test_an_empty_tag_value_is_kept(sqs, make_queue):
    url = make_queue()
    sqs.tag_queue(QueueUrl=url, Tags={"empty": ""})

    assert sqs.list_queue_tags(QueueUrl=url)["Tags"] == {"empty": ""}


def test_an_attribute_that_is_set_reads_back_equal(sqs, make_queue):
    elsewhere = f"arn:aws:sqs:eu-west-2:123456789012:{name_of(make_queue(fifo=True))}"
    redrive = {"deadLetterTargetArn": elsewhere, "maxReceiveCount": 4}
    given = {
        "VisibilityTimeout": "0",
        "DelaySeconds": "17",
        "ReceiveMessageWaitTimeSeconds": "20",
        "MaximumMessageSize": "262144",
        "MessageRetentionPeriod": "86400",
        "Policy": '{\r\n  "Version": "2012-10-17",\n\t"Id": "<&é>", "Statement": [ ] }',
        "RedrivePolicy": json.dumps(redrive, separators=(",", ":")),
        "RedriveAllowPolicy": '{ "redrivePermission": "denyAll" }',
        "SqsManagedSseEnabled": "false",
        "KmsMasterKeyId": "alias/aws/sqs",
        "KmsDataKeyReusePeriodSeconds": "300",
        "FifoQueue": "true",
        "ContentBasedDeduplication": "true",
        "DeduplicationScope": "messageGroup",
        "FifoThroughputLimit": "perMessageGroupId",
    }
    created, changed = make_queue(True, **given), make_queue(fifo=True)
    sqs.set_queue_attributes(QueueUrl=changed, Attributes=given)

    for url in (created, changed):
        answer = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=list(given))
        assert answer["Attributes"] == given


def test_the_timestamps_of_a_queue_are_plain_digits(sqs, make_queue):
    names = ["CreatedTimestamp", "LastModifiedTimestamp"]
    times = sqs.get_queue_attributes(QueueUrl=make_queue(), AttributeNames=names)["Attributes"]

    assert [(len(times[name]), times[name].isdigit()) for name in names] == [(10, True)] * 2


def test_a_client_behind_a_port_mapping_gets_urls_with_its_own_host(sqs, make_queue):
    name = name_of(make_queue())
    sqs.meta.events.register(
        "before-sign", lambda request, **_: request.headers.add_header("Host", "localhost:4566")
    )

    url = f"http://localhost:4566/000000000000/{name}"
    assert sqs.create_queue(QueueName=name)["QueueUrl"] == url
    assert sqs.get_queue_url(QueueName=name)["QueueUrl"] == url
    assert sqs.list_queues(QueueNamePrefix=name)["QueueUrls"] == [url]
