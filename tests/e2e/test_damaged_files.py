"""Damage to the data folder is never passed on or passed over: the broker does without the one
record that was hit, or refuses to start and leaves the rest as it is."""

import mmap
import os
import shutil

import pytest
from harness import eventually
from observe import events_about, segment_files
from wire import payloads

PARCELS = [f"parcel {number} of the damage test" for number in range(5)]


@pytest.fixture
def broker(start_broker):
    return start_broker("--checkpoint-interval", "1h")


@pytest.fixture
def topic(broker):
    """Holds PARCELS, which are newer than the last checkpoint."""
    topic = broker.client().create_topic("parcels", partitions=1)
    for payload in PARCELS:
        topic.produce(payload.encode())
    return topic


def flip_bit(folder, landmark, distance=0):
    """Flips a bit `distance` bytes from where `landmark` lies in the files of `folder`."""
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.stat().st_size > 0:
            with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as contents:
                if (position := contents.find(landmark.encode())) >= 0:
                    contents[position + distance] ^= 0x40
                    return path
    raise AssertionError(f"no file in {folder} holds {landmark!r}")


def assert_start_is_refused(broker, culprit):
    broker.launch()
    assert broker.wait() == 1
    assert culprit in broker.log.splitlines()[-1]


def assert_nothing_was_lost(broker, topic):
    broker.start()
    assert payloads(topic.drain()) == PARCELS


@pytest.mark.parametrize("distance", [0, -16, -22], ids=["payload", "offset", "length"])
def test_a_damaged_message_is_skipped_counted_and_logged(broker, topic, distance):
    broker.stop()
    flip_bit(broker.data_dir / "segments", PARCELS[2], distance)
    broker.start()

    topic.get("consume", partition=0, offset=2).error(410)
    assert payloads(topic.drain()) == PARCELS[:2] + PARCELS[3:]
    assert topic.client.metric("dray_corrupt_total") == 1
    assert (topic.counts()["ready"], topic.counts()["leased"]) == (0, 0)
    assert "parcels" in broker.log
    event = {"type": "corrupt_record", "topic": "parcels", "partition": 0, "offset": 2}
    (written,) = eventually(lambda: events_about(topic))
    assert event.items() <= written.items()


def test_a_segment_that_is_away_for_a_while_is_not_taken_for_a_gap(broker, topic):
    broker.restart()
    (segment,) = segment_files(broker)
    away = segment.rename(broker.data_dir / "away")

    assert topic.get("consume").status in (204, 500, 503)
    assert topic.client.metric("dray_read_failures_total") > 0

    away.rename(segment)
    assert payloads(eventually(topic.drain)) == PARCELS
    assert topic.client.metric("dray_corrupt_total") == 0


@pytest.mark.parametrize("kept_bytes", [None, 100], ids=["missing", "cut short"])
def test_a_lost_segment_stops_the_start_until_it_is_put_back(broker, topic, kept_bytes):
    broker.stop()
    (segment,) = segment_files(broker)
    backup = segment.read_bytes()
    if kept_bytes is None:
        segment.unlink()
    else:
        os.truncate(segment, kept_bytes)

    assert_start_is_refused(broker, segment.name)

    segment.write_bytes(backup)
    assert_nothing_was_lost(broker, topic)


def test_what_a_crash_leaves_at_the_end_of_a_file_is_cut_off(broker, topic):
    broker.stop()
    for path in [*segment_files(broker), broker.data_dir / "state"]:
        with path.open("ab") as file:
            file.write(b"half of a write" * 10)
    broker.start()
    topic.produce(b"later")
    broker.restart()

    assert payloads(topic.drain()) == [*PARCELS, "later"]


@pytest.mark.parametrize("kept_share", [0, 0.5, 1], ids=["empty", "half written", "whole"])
def test_a_rewrite_of_the_state_log_that_was_never_renamed_is_removed(broker, topic, kept_share):
    broker.stop()
    outdated = (broker.data_dir / "state").read_bytes()
    broker.start()
    topic.ack(topic.consume())
    broker.stop()
    leftover = broker.data_dir / "state.new"
    leftover.write_bytes(outdated[: int(len(outdated) * kept_share)])

    broker.start()

    assert not leftover.exists()
    assert payloads(topic.drain()) == PARCELS[1:]


def test_segments_that_were_never_synced_are_rebuilt_from_the_journal(broker, topic):
    eventually(lambda: topic.client.metric("dray_write_buffer_bytes") == 0)
    broker.kill()
    (segment,) = segment_files(broker)
    segment.write_bytes(bytes(segment.stat().st_size))

    assert_nothing_was_lost(broker, topic)


def test_a_torn_last_write_is_cut_off_and_shadows_nothing(broker, topic):
    broker.kill()
    flip_bit(broker.data_dir / "journal", PARCELS[-1])

    broker.start()
    topic.produce(b"later")
    broker.crash_and_restart()

    assert payloads(topic.drain()) == [*PARCELS[:-1], "later"]


def test_damage_inside_the_journal_is_not_taken_for_its_end(broker, topic):
    broker.kill()
    damaged = flip_bit(broker.data_dir / "journal", PARCELS[1])

    assert_start_is_refused(broker, f"journal/{damaged.name}")

    flip_bit(damaged.parent, PARCELS[1][1:], -1)
    assert_nothing_was_lost(broker, topic)


@pytest.mark.parametrize("name", ["state", "journal", "catalog"])
def test_a_missing_part_is_not_taken_for_an_empty_one(broker, topic, name):
    broker.stop()
    part = broker.data_dir / name
    away = part.rename(broker.folder / name)

    assert_start_is_refused(broker, name)

    shutil.rmtree(part, ignore_errors=True)
    away.rename(part)
    assert_nothing_was_lost(broker, topic)


def test_a_damaged_catalog_does_not_mean_that_its_topics_were_deleted(broker, topic):
    broker.stop()
    catalog = broker.data_dir / "catalog"
    backup = shutil.copytree(catalog, broker.folder / "backup")
    flip_bit(catalog, topic.name)

    assert_start_is_refused(broker, "catalog")

    shutil.rmtree(catalog)
    backup.rename(catalog)
    assert_nothing_was_lost(broker, topic)


def test_a_checkpoint_from_beyond_the_journals_end_is_noticed(broker, topic):
    broker.stop()
    first_file = min((broker.data_dir / "journal").iterdir())
    old_contents = first_file.read_bytes()
    broker.start()
    topic.produce(b"later")
    broker.stop()
    first_file.write_bytes(old_contents)

    assert_start_is_refused(broker, "journal")
