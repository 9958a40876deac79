"""The OpenAPI description as it is served. tests/unit/api holds it against the route table."""

import re

import jsonschema_rs
import pytest
from harness import run_dray
from openapi_spec_validator import OpenAPIV31SpecValidator
from openapi_support import closed, operations, resolve

IS_SECURED = True


@pytest.fixture
def description(client):
    return client.get("/openapi.json").expect(200)


def test_a_standard_validator_accepts_it(description):
    OpenAPIV31SpecValidator(description).validate()


def test_it_has_the_version_of_the_binary(description, tmp_path):
    assert description["info"]["version"] in run_dray(tmp_path, "--version").stdout.split()


def test_any_user_may_read_it_and_a_stranger_may_not(broker, description):
    assert broker.client_as(broker.add_user()).get("/openapi.json").expect(200) == description
    broker.client_as(None).get("/openapi.json").error(401)


def test_each_component_is_used_and_each_that_is_used_exists(description):
    defined = {
        f"#/components/{kind}/{name}"
        for kind, components in description["components"].items()
        for name in components
        if kind != "securitySchemes"
    }
    assert set(re.findall(r"#/components/\w+/[\w-]+", str(description))) == defined


def test_a_write_that_may_have_no_body_declares_the_header_that_it_then_needs(description):
    for operation in operations(description):
        has_body = operation.fields.get("requestBody", {}).get("required")
        if operation.method in ("POST", "PUT", "PATCH") and not has_body:
            parameters = (resolve(description, each) for each in operation.fields["parameters"])
            required = [each["name"] for each in parameters if each.get("required")]
            assert "X-Dray-Client" in required, operation.id


def test_an_answer_with_a_field_that_is_not_described_fails_the_tests(client, topic, description):
    (describe,) = (each for each in operations(closed(description)) if each.id == "describeTopic")
    answer = client.get(topic.path)
    describe.check(answer)
    answer.body = answer.body.replace(b"{", b'{"novelty":1,', 1)
    with pytest.raises(jsonschema_rs.ValidationError, match="novelty"):
        describe.check(answer)
