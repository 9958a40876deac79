"""How `dray serve` starts and stops as a member of a cluster."""

import shutil
import signal
import socket
import subprocess

import pytest
from cluster_harness import CLUSTER_PORT, SECRET, new_host
from harness import BINARY, PATIENCE_S, PROJECT, eventually


def test_without_a_secret_the_cluster_port_is_closed(start_broker):
    host = new_host()
    broker = start_broker("--addr", host)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, CLUSTER_PORT))
    assert not (broker.data_dir / "identity").exists()


def test_a_joiner_gets_root_from_the_cluster_and_no_log_shows_the_secret(start_cluster):
    cluster = start_cluster(1, is_secured=True)
    joiner = cluster.prepare()
    joiner.environment = {"DRAY_CLUSTER_SECRET": SECRET, "DRAY_ADMIN_PASSWORD": ""}
    joiner.start()
    assert set(cluster.members(joiner)) == {"n0", "n1"}
    assert "created the user" not in joiner.log
    assert not (joiner.data_dir / "admin-password").exists()
    assert SECRET not in cluster[0].log + joiner.log


def test_a_joiner_that_reaches_nobody_is_unready_says_why_and_stops_cleanly(start_cluster):
    cluster = start_cluster(1)
    cluster[0].stop()
    joiner = cluster.prepare()
    joiner.launch()
    eventually(lambda: f"cannot join through {cluster.address(cluster[0])}" in joiner.log)
    assert "ready; topics" not in joiner.log
    joiner.stop()


def test_a_joiner_with_a_name_that_is_in_use_exits_as_misconfigured(start_cluster):
    namesake = start_cluster(1).prepare("--node-id", "n0")
    namesake.launch()
    assert namesake.wait() == 2
    assert 'another member is named "n0"' in namesake.log


def test_a_leader_hands_over_before_it_stops(start_cluster):
    cluster = start_cluster()
    leader = cluster.leader()
    leader.stop()
    assert f"handing the leadership to {cluster.name(cluster.leader())}" in leader.log


def test_a_decommissioned_leader_exits_with_0_and_does_so_again_if_restarted(start_cluster):
    cluster = start_cluster(4)
    leader = cluster.leader()
    client = cluster.others(leader)[0].client()
    client.post(f"/v1/cluster/members/{cluster.name(leader)}/decommission").expect(204)
    assert leader.wait() == 0
    leader.launch()
    assert leader.wait() == 0
    assert "has been decommissioned" in leader.log


def test_the_local_cluster_prints_lines_that_work_and_ctrl_c_stops_all_of_it(tmp_path):
    host = new_host()
    command = [PROJECT / "scripts" / "local-cluster", BINARY, tmp_path / "nodes"]
    environment = {"PATH": "/usr/bin:/bin", "CLUSTER_HOST": host}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as script:
        try:
            lines = []
            while "Ctrl-C" not in (line := script.stdout.readline()):
                assert line, "it ended before the nodes were ready"
                lines += [line] if line.startswith(("  curl", "  DRAY_ADDR")) else []
            tried = subprocess.run(
                ["bash", "-ec", "".join(lines)],
                env=environment,
                capture_output=True,
                text=True,
                check=True,
            )
        finally:
            script.send_signal(signal.SIGINT)
        assert script.wait(PATIENCE_S) == 0
    assert '"payload":"hello"' in tried.stdout
    assert tried.stdout.count("alive") == 3
    logs = [path.read_text() for path in (tmp_path / "nodes").glob("*.log")]
    assert [log.endswith(" stopped\n") for log in logs] == [True] * 3
    shutil.rmtree(tmp_path / "nodes")
