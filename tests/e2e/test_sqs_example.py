"""The example at the top of the page on SQS, typed as a newcomer would."""

import re
import sys

from cli_support import Cli, closed_port
from harness import BINARY, PROJECT, ROOT

PAGE = PROJECT / "docs" / "sqs.md"


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)[1]


def test_the_example_leads_from_a_new_node_to_a_first_message(start_broker, tmp_path):
    broker = start_broker(is_secured=True)
    commands, addresses = re.subn("http://localhost:7942", broker.url, first_block("sh"))
    assert addresses == 1
    (tmp_path / "dray").symlink_to(BINARY)
    (tmp_path / "example.py").write_text(first_block("python"))

    with Cli(tmp_path, broker.url) as cli, closed_port() as nowhere:
        cli.environment |= {
            "PATH": f"{tmp_path}:{cli.environment['PATH']}",
            "DRAY_USER": ROOT.name,
            "DRAY_PASS": ROOT.password,
            # Should the page go wrong, boto3 must still not turn to Amazon.
            "AWS_ENDPOINT_URL": f"http://{nowhere}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        shell = cli.on_terminal("-ec", f'{commands}"$0" example.py', sys.executable, program="sh")
        for prompt in (b"New password: ", b"The same again: "):
            shell.wait_for(prompt)
            shell.type(b"correct horse\n")
        assert shell.wait() == 0, shell.screen

    assert shell.screen.endswith(b"\ntea\r\n")
    assert broker.client().metric("dray_acked_total") == 1
