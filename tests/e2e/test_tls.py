"""A secured node: TLS, client certificates, SIGHUP, and root's password."""

import base64
import http.client
import json
import re
import shutil
import signal
import ssl
import subprocess
from contextlib import ExitStack, closing

import pytest
from conftest import copy_sparsely
from harness import BINARY, Broker, clean_environment, eventually
from wire import PATIENCE_S

PASSWORD = "first-of-all"


class Certificates:
    """Makes NAME.pem and NAME.key in a folder, beginning with a CA and a node."""

    def __init__(self, folder):
        self.folder = folder
        self._request("ca")
        self.issue("node")

    def pair(self, name):
        return str(self.folder / f"{name}.pem"), str(self.folder / f"{name}.key")

    def issue(self, name):
        extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        self._request(name, f"-CA ca.pem -CAkey ca.key {extensions}")
        return self.pair(name)

    def client_context(self, name=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.pair("ca")[0])
        if name:
            context.load_cert_chain(*self.issue(name))
        return context

    def _request(self, name, extra=""):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 "
            f"-subj /CN={name} -out {name}.pem -keyout {name}.key {extra}"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)


def ask(connection, method, path, body=None, password=PASSWORD):
    headers = {"X-Dray-Client": "test"}
    if password:
        headers["Authorization"] = (
            "Basic " + base64.b64encode(f"admin:{password}".encode()).decode()
        )
    connection.request(method, path, body, headers)
    answer = connection.getresponse()
    return answer.status, answer.read()


class SecuredBroker(Broker):
    def __init__(self, folder, certificates, flags, password):
        certificate, key = certificates.pair("node")
        flags = ["--dev=false", "--tls-cert", certificate, "--tls-key", key, *flags]
        super().__init__(folder, flags, {"DRAY_ADMIN_PASSWORD": password})
        self.context = certificates.client_context()

    def https(self, context=None):
        return closing(
            http.client.HTTPSConnection(
                self.host, self.port, timeout=PATIENCE_S, context=context or self.context
            )
        )

    def admits(self, password, context=None):
        with self.https(context) as connection:
            status, _ = ask(connection, "GET", "/v1/users", password=password)
        assert status in (200, 401)
        return status == 200

    def hang_up(self, awaited):
        count = self.log.count(awaited)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log.count(awaited) > count)

    def _is_ready(self):
        listening = re.search(r"listening on https://([\d.]+):(\d+)", self.log)
        assert listening, self.log
        self.host, self.port = listening[1], int(listening[2])
        try:
            with self.https() as connection:
                return ask(connection, "GET", "/readyz", password=None)[0] == 200
        except (ConnectionError, ssl.SSLEOFError):
            return False


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


@pytest.fixture
def make_node(tmp_path, certificates, new_data_dir):
    with ExitStack() as nodes:

        def make(*flags, password=PASSWORD):
            node = SecuredBroker(tmp_path, certificates, flags, password)
            copy_sparsely(new_data_dir, node.data_dir)
            return nodes.enter_context(closing(node))

        yield make


@pytest.fixture
def node(make_node):
    node = make_node()
    node.start()
    return node


def run_dray(folder, *words, stdin="", environment=None):
    return subprocess.run(
        [BINARY, *words],
        cwd=folder,
        env=clean_environment(folder, environment),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


def reset_password(node, *flags, stdin=""):
    words = ["server", "reset-password", "--data-dir", node.data_dir, *flags]
    result = run_dray(node.folder, *words, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_large_message_goes_through_https_unchanged(node):
    payload = "parcel " * 100_000
    with node.https() as connection:
        assert ask(connection, "POST", "/v1/topics", '{"name":"t"}')[0] == 201
        assert ask(connection, "POST", "/v1/topics/t/produce", payload)[0] == 202
        _, body = ask(connection, "GET", "/v1/topics/t/consume?wait=5s")
    assert json.loads(body)["payload"] == payload


def test_plain_http_is_told_to_use_https(node):
    with closing(http.client.HTTPConnection(node.host, node.port)) as connection:
        status, body = ask(connection, "GET", "/healthz", password=None)
    assert status == 400
    assert "https://" in json.loads(body)["error"]


def test_a_certificate_logs_in_as_the_user_that_it_names(make_node, certificates):
    node = make_node("--tls-client-ca", certificates.pair("ca")[0])
    node.start()
    assert node.admits(None, certificates.client_context("admin"))
    assert not node.admits(None, certificates.client_context("nobody"))
    assert not node.admits(None)
    assert node.admits(PASSWORD)


def test_a_required_certificate_cannot_be_left_out(make_node, certificates):
    node = make_node("--tls-client-ca", certificates.pair("ca")[0], "--tls-client-auth", "required")
    anonymous, node.context = node.context, certificates.client_context("probe")
    node.start()
    with pytest.raises(ssl.SSLError, match="certificate required"):
        node.admits(PASSWORD, anonymous)


def test_sighup_renews_the_certificate_and_drops_no_connection(node, certificates):
    def shown_name():
        with node.https() as connection:
            connection.connect()
            return connection.sock.getpeercert()["subject"][0][0][1]

    renewed = certificates.issue("renewed")
    with node.https() as lasting:
        lasting.connect()
        shutil.copy(renewed[0], certificates.pair("node")[0])
        node.hang_up("keeping the old TLS certificates")
        assert "does not match" in node.log
        assert shown_name() == "node"

        shutil.copy(renewed[1], certificates.pair("node")[1])
        node.hang_up("reloaded the TLS files")
        assert shown_name() == "renewed"
        assert ask(lasting, "GET", "/v1/topics")[0] == 200


def test_sighup_does_not_end_a_node_without_tls(start_broker):
    broker = start_broker()
    broker.process.send_signal(signal.SIGHUP)
    eventually(lambda: "on SIGHUP" in broker.log)
    broker.client().get("/readyz").expect(200)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--tls-cert node.pem", "add --tls-key"),
        ("--tls-key node.key", "add --tls-cert"),
        ("--tls-client-ca ca.pem", "add --tls-cert"),
        ("--tls-cert node.pem --tls-key node.key --tls-client-auth required", "--tls-client-ca"),
        ("--tls-cert node.pem --tls-key ca.key", "does not match"),
        ("--tls-cert absent.pem --tls-key node.key", "absent.pem"),
    ],
)
def test_bad_tls_settings_stop_start_up_before_anything_is_stored(certificates, flags, complaint):
    result = run_dray(certificates.folder, "serve", "--port", "0", *flags.split())
    assert result.returncode == 2
    assert complaint in result.stderr
    assert not (certificates.folder / "dray-data").exists()


def test_the_password_variable_counts_only_once_and_is_never_shown(node):
    assert PASSWORD not in node.log
    shown = run_dray(node.folder, "config", environment=node.environment).stdout
    assert "tls.cert_file" in shown
    assert PASSWORD not in shown
    assert not (node.data_dir / "admin-password").exists()

    node.environment["DRAY_ADMIN_PASSWORD"] = "x" * 73
    node.restart()
    assert node.admits(PASSWORD)


def test_a_first_password_that_is_too_long_stops_start_up(make_node):
    node = make_node(password="x" * 73)
    node.launch()
    assert node.wait() == 2
    assert "DRAY_ADMIN_PASSWORD" in node.log
    assert "x" * 73 not in node.log


def test_a_generated_password_is_in_a_private_file_whose_path_is_logged(make_node):
    node = make_node(password="")
    node.start()
    path = node.data_dir / "admin-password"
    password = path.read_text().strip()
    assert path.stat().st_mode & 0o777 == 0o600
    assert str(path) in node.log
    assert password not in node.log
    node.crash_and_restart()
    assert node.admits(password)


def test_a_reset_takes_effect_at_sighup_and_only_its_hash_is_stored(node):
    assert reset_password(node, "--password-stdin", stdin="\ufeffchosen anew\r\n") == ""
    (waiting,) = node.data_dir.glob("admin-password*")
    assert waiting.stat().st_mode & 0o777 == 0o600
    assert "chosen" not in waiting.read_text()
    assert node.admits(PASSWORD)

    node.hang_up("reset the password")
    assert node.admits("chosen anew")
    assert not node.admits(PASSWORD)


def test_a_reset_takes_effect_at_the_next_start_and_never_again(node):
    node.stop()
    generated = reset_password(node)
    node.start()
    assert not node.admits(PASSWORD)
    with node.https() as connection:
        change = json.dumps({"new_password": "later", "current_password": generated})
        assert ask(connection, "PUT", "/v1/users/admin/password", change, generated)[0] == 204
    node.crash_and_restart()
    assert node.admits("later")


def test_a_reset_refuses_a_folder_that_is_not_a_nodes(tmp_path):
    result = run_dray(tmp_path, "server", "reset-password", "--data-dir", ".")
    assert (result.returncode, result.stdout) == (2, "")
    assert "not a Dray data folder" in result.stderr
