"""A node whose data folder no longer fits its cluster stops, and says what to do about it."""

import shutil

from cluster_harness import MEMBERS
from harness import eventually
from observe import segment_files


def test_a_wiped_founder_without_join_stops_rather_than_serve_a_second_cluster(start_cluster):
    cluster = start_cluster()
    founder = cluster[0]
    founder.kill()
    shutil.rmtree(founder.data_dir)

    founder.launch()

    assert founder.wait() == 2
    assert "a running cluster looks for its first node at this address" in founder.log
    cluster[1].client().create_topic("unharmed")


def test_a_node_abandoned_halfway_through_its_decommission_is_told_to_keep_its_folder(
    start_cluster,
):
    cluster = start_cluster(4, "--move-bytes-per-second", "64KiB")
    leaver, client = cluster[3], cluster[0].client()
    topic = client.create_topic("jobs", partitions=4)
    topic.produce_batch(["x" * 65536] * 100, partition=cluster.owners(topic).index(leaver))
    cluster.await_empty_outboxes()
    client.post(f"{MEMBERS}/n3/decommission").expect(204)
    leaver.stop()
    eventually(lambda: client.post(f"{MEMBERS}/n3/abandon").status == 200, timeout_s=90)

    leaver.launch()

    assert leaver.wait() == 1
    assert "may hold the only copy of some messages" in leaver.log
    assert segment_files(leaver)
