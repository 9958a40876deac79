"""Signature Version 4, as botocore's own signers make it."""

import re
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
from botocore.auth import SigV4Auth, SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from sqs_support import ANY_KEY, AccessKey, new_access_key, one_encoding, refused, sqs_client
from wire import request_bytes

IS_SECURED = True

LIST = {"Action": "ListQueues", "Version": "2012-11-05"}
JSON = {"X-Amz-Target": "AmazonSQS.ListQueues", "Content-Type": "application/x-amz-json-1.0"}


@pytest.fixture(scope="module")
def key(module_broker):
    return new_access_key(module_broker, module_broker.add_user(admin=[]).name)


@pytest.fixture
def sign(broker, key):
    def signed(request=None, service="sqs", region="us-east-1", token=None, age_s=0, expires=None):
        request = request or AWSRequest("POST", broker.url, JSON, b"{}")
        credentials = Credentials(key.id, key.secret, token)
        signer = SigV4Auth(credentials, service, region)
        if expires is not None:
            signer = SigV4QueryAuth(credentials, service, region, expires)
        then = datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=age_s)
        with patch("botocore.auth.get_current_datetime", return_value=then):
            signer.add_auth(request)
        return request.prepare()

    return signed


@pytest.fixture
def send(broker):
    """Gives "ok" or the error's code, and the answer's text."""

    def sent(request):
        url = urlsplit(request.url)
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        body = request.body.encode() if isinstance(request.body, str) else request.body
        headers = {"Authorization": None, "X-Dray-Client": None, **request.headers}
        with broker.client() as client:
            answer = client.request(request.method, target, body, headers)
        text = answer.body.decode()
        if answer.status == 200:
            return "ok", text
        return re.search(r"(?:<Code>|#)(\w+)", text)[1], text

    return sent


def test_a_wrong_secret_and_an_unknown_key_are_refused_and_counted(start_broker):
    broker = start_broker(is_secured=True)
    key = new_access_key(broker)
    sqs_client(broker, key=key).list_queues()  # so that its signing key is cached
    for encoding in ("json", "query"):
        with refused("SignatureDoesNotMatch", 403):
            sqs_client(broker, encoding, AccessKey(key.id, key.secret[::-1])).list_queues()
        with refused("InvalidClientTokenId", 403):
            sqs_client(broker, encoding, ANY_KEY).list_queues()
    assert broker.client().metric("dray_logins_failed_total") == 4


def test_an_unsigned_request_is_refused_before_its_body_is_sent(broker):
    head = request_bytes("POST", "/", b"{}", JSON).removesuffix(b"{}")
    answer = broker.raw().exchange(head)
    assert (answer.status, b"MissingAuthenticationToken" in answer.body) == (403, True)


def test_a_password_does_not_sign(client):
    assert b"IncompleteSignature" in client.post("/", {}, headers=JSON).body


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"region": "eu-west-3"}, "ok"),
        ({"region": "elasticmq"}, "ok"),
        ({"token": "a/session+token=="}, "ok"),
        ({"age_s": 14 * 60}, "ok"),
        ({"age_s": -14 * 60}, "ok"),
        ({"age_s": 16 * 60}, "SignatureDoesNotMatch"),
        ({"age_s": -16 * 60}, "SignatureDoesNotMatch"),
        ({"service": "sns"}, "SignatureDoesNotMatch"),
        ({"region": "r" * 100}, "IncompleteSignature"),
    ],
)
def test_the_scope_and_the_time_of_a_signature(sign, send, options, outcome):
    assert send(sign(**options))[0] == outcome


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"expires": 3600, "age_s": 3500}, "ok"),
        ({"expires": 3600, "token": "a/session+token=="}, "ok"),
        ({"expires": 604800, "age_s": 600000}, "ok"),
        ({"expires": 60, "age_s": 62}, "SignatureDoesNotMatch"),
        ({"expires": 3600, "age_s": -16 * 60}, "SignatureDoesNotMatch"),
        ({"expires": 604801}, "IncompleteSignature"),
    ],
)
def test_a_presigned_url_lasts_as_long_as_it_says(broker, sign, send, options, outcome):
    assert send(sign(AWSRequest("GET", broker.url, params=LIST), **options))[0] == outcome


@one_encoding
@pytest.mark.parametrize("expires", [None, 3600])
def test_a_get_of_a_queues_url_is_signed_with_all_its_parameters(
    sqs, make_queue, sign, send, expires
):
    """Presigned, this is how kombu makes a GET."""
    url, body = make_queue(), "a b+c/d&e=f%20~*é"
    parameters = {"Action": "SendMessage", "MessageBody": body}
    request = sign(AWSRequest("GET", url, params=parameters), expires=expires)
    assert send(request)[0] == "ok"
    assert sqs.receive_message(QueueUrl=url)["Messages"][0]["Body"] == body
    request.url += "&DelaySeconds=1"
    assert send(request)[0] == "SignatureDoesNotMatch"


@pytest.mark.parametrize("path", ["/", "//a//b/", "/a/./b/../c", "/..", "/a%20b/c:d*~"])
def test_a_path_is_normalised_as_botocore_does(broker, sign, send, path):
    assert send(sign(AWSRequest("POST", broker.url + path, JSON, b"{}")))[0] == "ok"


@pytest.mark.parametrize("extra", [{"X-Note": "a   b\tc  d"}, {"X-Note": ""}, {"Date": "x"}])
def test_headers_are_normalised_as_botocore_does(broker, sign, send, extra):
    assert send(sign(AWSRequest("POST", broker.url, JSON | extra, b"{}")))[0] == "ok"


def test_nothing_that_is_signed_can_be_changed(sign, send):
    requests = [sign() for _ in range(5)]
    requests[0].body = b"[]"
    requests[1].headers["X-Amz-Target"] = "AmazonSQS.DeleteQueue"
    requests[2].headers["Host"] = "localhost"
    requests[3].url += "/other"
    requests[4].url += "/?QueueNamePrefix=a"
    assert [send(request)[0] for request in requests] == ["SignatureDoesNotMatch"] * 5


def test_the_body_is_signed_whatever_a_header_says_of_it(broker, sign, send):
    headers = JSON | {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"}
    assert send(sign(AWSRequest("POST", broker.url, headers, b"{}")))[0] == "SignatureDoesNotMatch"


def test_a_target_that_is_added_after_the_signing_is_refused(broker, sign, send):
    request = sign(AWSRequest("POST", broker.url, data=b"{}"))
    request.headers.update(JSON)
    code, text = send(request)
    assert (code, "x-amz-target" in text) == ("IncompleteSignature", True)
