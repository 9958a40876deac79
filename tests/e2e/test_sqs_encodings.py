"""SQS's two encodings as bytes on the wire, and what the dispatcher makes of bad requests."""

import json
import random
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

import pytest
from harness import run_dray
from observe import await_polls
from sqs_support import create_queue, name_of, post_json, refused, requests_about, sqs_client
from wire import request_bytes

NAMESPACE = "{http://queue.amazonaws.com/doc/2012-11-05/}"
FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8", "X-Dray-Client": None}


@pytest.fixture
def sqs(broker):
    return sqs_client(broker)


@pytest.fixture
def url(make_queue):
    return make_queue()


def post_form(client, form, path="/"):
    data = form if isinstance(form, bytes) else urlencode(form).encode()
    return client.post(path, data, headers=FORM)


def texts(response, name):
    return [
        each.text or "" for each in ElementTree.fromstring(response.body).iter(NAMESPACE + name)
    ]


def json_fault(response):
    return response.headers["x-amzn-query-error"], response.json()["message"]


def test_json_answers_have_their_content_type_and_a_new_request_id(client, url):
    answers = [post_json(client, "GetQueueUrl", {"QueueName": name_of(url)}) for _ in range(2)]
    assert [answer.expect(200) for answer in answers] == [{"QueueUrl": url}] * 2
    assert answers[0].headers["Content-Type"] == "application/x-amz-json-1.0"
    assert answers[0].headers["x-amzn-RequestId"] != answers[1].headers["x-amzn-RequestId"]


def test_xml_has_a_result_only_for_an_action_with_output(client, url):
    found = post_form(client, {"Action": "GetQueueUrl", "QueueName": name_of(url)})
    root = ElementTree.fromstring(found.body)
    assert root.tag == f"{NAMESPACE}GetQueueUrlResponse"
    assert [each.tag for each in root] == [
        f"{NAMESPACE}GetQueueUrlResult",
        f"{NAMESPACE}ResponseMetadata",
    ]
    assert texts(found, "RequestId") == [found.headers["x-amzn-RequestId"]]

    purged = ElementTree.fromstring(
        post_form(client, {"Action": "PurgeQueue", "QueueUrl": url}).body
    )
    assert [each.tag for each in purged] == [f"{NAMESPACE}ResponseMetadata"]


def test_an_error_has_its_type_and_its_older_code(client, url):
    in_json = post_json(client, "DeleteQueue", {"QueueUrl": url + "-not"})
    assert in_json.expect(400)["__type"] == "com.amazonaws.sqs#QueueDoesNotExist"
    assert json_fault(in_json)[0] == "AWS.SimpleQueueService.NonExistentQueue;Sender"

    in_xml = post_form(client, {"Action": "DeleteQueue", "QueueUrl": url + "-not"})
    assert in_xml.status == 400
    assert texts(in_xml, "Type") == ["Sender"]
    assert texts(in_xml, "Code") == ["AWS.SimpleQueueService.NonExistentQueue"]


def test_the_path_names_the_queue_if_no_parameter_does(client, url):
    path = urlsplit(url).path
    post_form(client, {"Action": "SendMessage", "MessageBody": "a form"}, path)
    post_json(client, "SendMessage", {"MessageBody": "json"}, path)
    client.get(path, Action="SendMessage", MessageBody="a query & more")
    post_json(client, "SendMessage", {"QueueUrl": name_of(url), "MessageBody": "a bare name"})
    received = client.get(path, Action="ReceiveMessage", MaxNumberOfMessages=10)
    assert sorted(texts(received, "Body")) == ["a bare name", "a form", "a query & more", "json"]


def test_without_a_queue_the_parameter_is_missing(client, sqs):
    assert json_fault(post_json(client, "PurgeQueue", {}))[0] == "MissingParameter;Sender"
    with refused("InvalidAddress", 404):
        sqs.purge_queue(QueueUrl="/")


def test_entries_go_by_their_numbers_and_not_by_their_place(client, sqs, make_queue):
    url = make_queue(fifo=True, ContentBasedDeduplication="true")
    form = {"Action": "SendMessageBatch", "QueueUrl": url}
    for number in range(1, 11):
        entry = f"SendMessageBatchRequestEntry.{number}"
        form |= {f"{entry}.{name}": str(number) for name in ("Id", "MessageBody")}
        form[f"{entry}.MessageGroupId"] = "all"
    assert len(texts(post_form(client, dict(sorted(form.items()))), "MessageId")) == 10
    received = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]
    assert [each["Body"] for each in received] == [str(number) for number in range(1, 11)]


def test_a_lone_entry_needs_no_number(client, sqs, url):
    attribute = {"Attribute.Name": "DelaySeconds", "Attribute.Value": "7"}
    post_form(client, {"Action": "SetQueueAttributes", "QueueUrl": url, **attribute})
    post_form(client, {"Action": "TagQueue", "QueueUrl": url, "Tag.Key": "k", "Tag.Value": "v"})
    asked = {"Action": "GetQueueAttributes", "QueueUrl": url, "AttributeName": "DelaySeconds"}
    assert texts(post_form(client, asked), "Value") == ["7"]
    assert sqs.list_queue_tags(QueueUrl=url)["Tags"] == {"k": "v"}


def test_an_empty_collection_may_be_written_as_sdks_write_it(client, url):
    send = {"QueueUrl": url, "MessageBody": "x"}
    post_json(client, "SendMessage", send | {"MessageAttributes": [], "DelaySeconds": None}).expect(
        200
    )
    batch = post_form(client, {"Action": "SendMessageBatch", "QueueUrl": url, "Entries": ""})
    assert texts(batch, "Code") == ["AWS.SimpleQueueService.EmptyBatchRequest"]


@pytest.mark.parametrize("escape", [r"\ud800", r"\udc00x", r"\uffff", r"\u0000"])
def test_a_character_that_sqs_forbids_is_refused_and_never_replaced(client, url, escape):
    body = f'{{"QueueUrl":"{url}","MessageBody":"a{escape}"}}'.encode()
    assert json_fault(post_json(client, "SendMessage", body))[0] == "InvalidMessageContents;Sender"


def test_the_largest_message_fits_however_it_is_escaped(client, url):
    size = 1024 * 1024
    body = b'{"QueueUrl":"%s","MessageBody":"%s"}' % (url.encode(), rb"\u003c" * size)
    post_json(client, "SendMessage", body).expect(200)
    assert texts(client.get(urlsplit(url).path, Action="ReceiveMessage"), "Body") == ["<" * size]


def test_text_in_an_xml_error_stays_text(client):
    answer = post_form(client, b"Action=" + quote("</Message>&\r\x01").encode() + b"%FF")
    assert texts(answer, "Message") == ["SQS has no action </Message>&\r\ufffd\ufffd"]


@pytest.mark.parametrize(
    ("body", "saying"),
    [
        (b"{", "invalid json"),
        (b"[]", "invalid json"),
        (b'{"a":1}x', "more follows"),
        (b'{"a":1,"a":2}', "a is given twice"),
        (b'{"a":' + b"[" * 100_000, "nested over 8"),
        (b'{"a":[' + b"1," * 9000 + b"1]}", "over 8192 values"),
        (json.dumps(dict.fromkeys(map(str, range(300)), 1)).encode(), "over 256 names"),
        (b'{"QueueNamePrefix":{}}', "QueueNamePrefix must be a single value"),
        (b'{"MaxResults":1.5}', "MaxResults must be a whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_is_refused_with_its_cause(client, body, saying):
    code, message = json_fault(post_json(client, "ListQueues", body))
    assert code == "InvalidParameterValue;Sender"
    assert saying in message


@pytest.mark.parametrize(
    ("form", "code", "saying"),
    [
        (b"Version=2012-11-05", "InvalidAction", "names no action"),
        (b"Action=Publish", "InvalidAction", "no action Publish"),
        (b"Action=ListQueues&a=%zz", "InvalidParameterValue", "two hex digits"),
        (b"Action=ListQueues&a=1&a=2", "InvalidParameterValue", "a is given twice"),
        (b"Action=ListQueues&a=1&a.b=2", "InvalidParameterValue", "a is given twice"),
        (b"Action=ListQueues&" + b"a." * 9 + b"a=1", "InvalidParameterValue", "over 8 parts"),
        (b"Action=ListQueues" + b"&" * 100_000, "InvalidParameterValue", "over 8192"),
        (b"Action=CreateQueue&Tag.1.Value=v", "MissingParameter", "Tag.1.Key"),
        (b"Action=CreateQueue&Tag.1.Key=k&Tag.2.Key=k", "InvalidParameterValue", "given twice"),
        (b"Action=UntagQueue&TagKey.1=a&TagKey.x=b", "InvalidParameterValue", "number from 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_is_refused_with_its_cause(client, form, code, saying):
    answer = post_form(client, form)
    assert (answer.status, texts(answer, "Code")) == (400, [code])
    assert saying in texts(answer, "Message")[0]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(broker):
    with broker.raw() as connection:
        answer = connection.exchange(
            b"POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: AmazonSQS.SendMessage\r\n"
            b"Content-Length: 9000000\r\n\r\n"
        )
    assert json_fault(answer)[0] == "InvalidParameterValue;Sender"


def test_no_damage_to_a_request_gets_anything_but_a_well_formed_answer(client, url):
    attribute = {"DataType": "Binary", "BinaryValue": "aGk="}
    entry = {"Id": "a", "MessageBody": "b", "MessageAttributes": {"c": attribute}}
    in_json = json.dumps({"QueueUrl": url, "Entries": [entry]}).encode()
    prefix = "SendMessageBatchRequestEntry.1."
    form = {"Action": "SendMessageBatch", "QueueUrl": url, f"{prefix}Id": "a"}
    form |= {f"{prefix}MessageBody": "b", f"{prefix}MessageAttribute.1.Name": "c"}
    form |= {f"{prefix}MessageAttribute.1.Value.{name}": text for name, text in attribute.items()}
    chance = random.Random(1)

    def damage(original):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 12)] = chance.sample(b'{}[]":,.&=%\\\x00\xff1', 1)
        return bytes(data)

    for _ in range(500):
        answer = post_json(client, "SendMessageBatch", damage(in_json))
        assert (answer.status, "__type" in answer.json()) in {
            (200, False),
            (400, True),
            (404, True),
        }
        answer = post_form(client, damage(urlencode(form).encode()))
        assert answer.status in {200, 400, 404}
        assert len(texts(answer, "RequestId")) == 1


def with_one_part_replaced(value, odd):
    """Each way of putting `odd` in the place of one member, item or name within `value`."""
    if isinstance(value, list):
        yield from ([item] for item in (odd, *with_one_part_replaced(value[0], odd)))
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from (value | {name: new} for new in (odd, *with_one_part_replaced(member, odd)))
            if isinstance(odd, str):
                yield {odd if key == name else key: kept for key, kept in value.items()}


def test_no_odd_value_in_any_action_gets_anything_but_a_success_or_the_senders_fault(client, url):
    for action, request in requests_about(url).items():
        for odd in (None, -1, "", "a\0\ud800", "é" * 300, [], [[]], {"": {}}):
            for body in with_one_part_replaced(request, odd):
                answer = post_json(client, action, body)
                assert answer.status in {200, 400, 404}, (action, body)
                assert ("__type" in answer.json()) == (answer.status != 200)


def test_a_host_that_no_name_could_be_is_not_repeated_in_urls(client, url):
    longest = "a" * 243 + ".localhost:65535"
    listed = post_json(client, "ListQueues", {"QueueNamePrefix": name_of(url)}, Host=longest)
    assert urlsplit(listed.expect(200)["QueueUrls"][0]).netloc == longest
    code, message = json_fault(post_json(client, "ListQueues", {}, Host="a" + longest))
    assert (code, "Host" in message) == ("InvalidParameterValue;Sender", True)


def test_what_a_waiting_request_was_decoded_into_counts_as_its_memory(broker, client, url):
    body = json.dumps({"QueueUrl": url, "WaitTimeSeconds": 20, "padding": [1] * 8000}).encode()
    with broker.raw() as poll:
        poll.send(request_bytes("POST", "/", body, {"X-Amz-Target": "AmazonSQS.ReceiveMessage"}))
        await_polls(client.topic(name_of(url)), 1)
        assert client.metric("dray_http_memory_bytes") > 16 * len(body)


def test_a_page_on_another_site_cannot_use_the_api(client, url):
    answer = post_json(client, "PurgeQueue", {"QueueUrl": url}, Origin="https://elsewhere.test")
    assert json_fault(answer)[0] == "AccessDenied;Sender"
    answer = post_json(client, "PurgeQueue", {"QueueUrl": url}, Host="rebound.test")
    assert json_fault(answer)[0] == "AccessDenied;Sender"


def test_the_native_api_keeps_its_own_requests(client):
    assert post_form(client, {"Action": "ListQueues"}, "/v1/topics").status == 415
    assert post_form(client, {"name": "typo"}, "/topics").status == 415
    assert client.get("/").status == 404


def test_system_topics_are_no_queues(sqs):
    with refused("AWS.SimpleQueueService.NonExistentQueue"):
        sqs.receive_message(QueueUrl="_audit")


def test_answers_are_counted_by_action_and_code(start_broker):
    broker = start_broker()
    own = sqs_client(broker)
    create_queue(own)
    with refused("AWS.SimpleQueueService.NonExistentQueue"):
        own.get_queue_url(QueueName="none")
    samples = broker.client().metrics("dray_sqs_requests_total")
    assert {(*each.labels.values(), each.value) for each in samples} == {
        ("CreateQueue", "OK", 1),
        ("GetQueueUrl", "AWS.SimpleQueueService.NonExistentQueue", 1),
    }


def test_settings_shape_urls_and_arns(start_broker):
    flags = "--public-url https://queues.test/ --sqs-account 123456789012 --sqs-region eu-west-1"
    own = sqs_client(start_broker(*flags.split()))
    url = own.create_queue(QueueName="jobs")["QueueUrl"]
    assert url == "https://queues.test/123456789012/jobs"
    attributes = own.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    assert attributes == {"QueueArn": "arn:aws:sqs:eu-west-1:123456789012:jobs"}


@pytest.mark.parametrize(
    ("flag", "value", "saying"),
    [
        ("--sqs-account", "123", "12 digits"),
        ("--sqs-region", "EU:1", "small letters"),
        ("--public-url", "queues.test", "like https://"),
    ],
)
def test_a_bad_setting_stops_the_start(tmp_path, flag, value, saying):
    result = run_dray(tmp_path, "serve", "--dev", "--port", "0", flag, value)
    assert result.returncode != 0
    assert saying in result.stderr
