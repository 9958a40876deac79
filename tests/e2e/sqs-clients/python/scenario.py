"""Takes boto3, of any age, through the scenario of test_sqs_clients.py, and prints what it saw."""

import json
import os
import sys

import boto3
from botocore.exceptions import ClientError

endpoint, name, given = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
seen = {}


def connect(secret):
    return boto3.client(
        "sqs",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=secret,
    )


sqs = connect(os.environ["AWS_SECRET_ACCESS_KEY"])


def receive(url, most=10, wait=10):
    return sqs.receive_message(
        QueueUrl=url,
        MaxNumberOfMessages=most,
        WaitTimeSeconds=wait,
        AttributeNames=["All"],
        MessageAttributeNames=["All"],
    ).get("Messages", [])


def gather(url, count):
    messages = []
    while len(messages) < count:
        messages += receive(url)
    return messages


def bodies(messages):
    return [message["Body"] for message in messages]


def handles(messages, **members):
    return [
        {"Id": str(index), "ReceiptHandle": message["ReceiptHandle"], **members}
        for index, message in enumerate(messages)
    ]


def set_up_queue():
    settings = {"VisibilityTimeout": "600"}
    url = sqs.create_queue(QueueName=name, Attributes=settings, tags=given["tags"])["QueueUrl"]
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    seen["urls"] = [url, sqs.get_queue_url(QueueName=name)["QueueUrl"]]
    seen["urls"] += sqs.list_queues(QueueNamePrefix=name)["QueueUrls"]
    seen["visibility timeout"] = attributes["VisibilityTimeout"]
    seen["tags"] = sqs.list_queue_tags(QueueUrl=url)["Tags"]
    return url


def attribute(data_type, text):
    if data_type.startswith("Binary"):
        return {"DataType": data_type, "BinaryValue": bytes.fromhex(text)}
    return {"DataType": data_type, "StringValue": text}


def pass_one_message(url):
    attributes = {key: attribute(*pair) for key, pair in given["attributes"].items()}
    sent = sqs.send_message(QueueUrl=url, MessageBody=given["body"], MessageAttributes=attributes)
    [first] = receive(url)
    seen["body"] = first["Body"]
    seen["body digests"] = [sent["MD5OfMessageBody"], first["MD5OfBody"]]
    seen["attributes"] = {
        key: [value["DataType"], value.get("StringValue") or value["BinaryValue"].hex()]
        for key, value in first["MessageAttributes"].items()
    }
    seen["attribute digests"] = [each["MD5OfMessageAttributes"] for each in (sent, first)]
    seen["while in flight"] = bodies(receive(url, wait=0))

    handle = first["ReceiptHandle"]
    sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=handle, VisibilityTimeout=1)
    [again] = receive(url)
    seen["ids"] = [each["MessageId"] for each in (sent, first, again)]
    seen["counts"] = [each["Attributes"]["ApproximateReceiveCount"] for each in (first, again)]
    sqs.delete_message(QueueUrl=url, ReceiptHandle=again["ReceiptHandle"])


def pass_a_batch(url):
    entries = [{"Id": str(index), "MessageBody": body} for index, body in enumerate(given["batch"])]
    sent = sqs.send_message_batch(QueueUrl=url, Entries=entries)
    seen["failed"] = [[each["Id"], each["Code"], each["SenderFault"]] for each in sent["Failed"]]
    releases = handles(gather(url, len(sent["Successful"])), VisibilityTimeout=0)
    released = sqs.change_message_visibility_batch(QueueUrl=url, Entries=releases)
    messages = gather(url, len(released["Successful"]))
    deleted = sqs.delete_message_batch(QueueUrl=url, Entries=handles(messages))
    seen["batch"] = sorted(bodies(messages))
    seen["deleted"] = len(deleted["Successful"])


def pass_groups():
    settings = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    url = sqs.create_queue(QueueName=f"{name}.fifo", Attributes=settings)["QueueUrl"]

    def send(body):
        return sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId=body[0])

    sent = [send(body) for body in ("a1", "a2", "a1", "a3")]
    seen["sequence numbers"] = [each["SequenceNumber"] for each in sent]
    head = receive(url, most=1)
    send("b1")
    other = receive(url)
    sqs.delete_message_batch(QueueUrl=url, Entries=handles(head + other))
    seen["groups"] = [bodies(messages) for messages in (head, other, receive(url))]
    return url


def refusal(call, **parameters):
    try:
        call(**parameters)
    except ClientError as error:
        kind = "" if type(error) is ClientError else type(error).__name__
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return [kind, error.response["Error"]["Code"], status]
    return None


def meet_errors(url, deleted_url):
    twins = [{"Id": "twin", "MessageBody": "x"}] * 2
    seen["errors"] = [
        refusal(sqs.send_message, QueueUrl=deleted_url, MessageBody="x"),
        refusal(sqs.create_queue, QueueName=name, Attributes={"VisibilityTimeout": "1"}),
        refusal(sqs.delete_message, QueueUrl=url, ReceiptHandle="invented"),
        refusal(sqs.send_message_batch, QueueUrl=url, Entries=twins),
        refusal(connect("wrong").send_message, QueueUrl=url, MessageBody="x"),
    ]


standard = set_up_queue()
pass_one_message(standard)
pass_a_batch(standard)
fifo = pass_groups()
sqs.delete_queue(QueueUrl=fifo)
meet_errors(standard, fifo)
print(json.dumps(seen))
