"""A stream is compressed where its link, its spool or its collector needs that."""
import pytest

from harness import wait_until

EVENT_BYTES = 21  # before compression, which leaves about 5


def sent_for_each_event(alpha, collector, bursts):
    emit = alpha.load()
    for _ in range(bursts):
        total = emit(100_000)
        wait_until(lambda: alpha.json("status")["events"] == total, "they are in the spool")
    alpha("stop")
    sent = alpha.delivery()["acknowledged_bytes"]
    alpha("destroy")
    assert alpha.summary(collector.folder)["by_event"] == {"load:item": total}
    return sent / total


def connect(alpha, *options):
    alpha.begin("s", *options)
    wait_until(lambda: alpha.delivery()["connected"], "the sender is connected")


def test_a_link_with_room_gets_packets_as_they_are(collector, alpha, key):
    collector.start(*key)
    connect(alpha, *key, "--live")
    emit, total = alpha.load(), 0

    def bytes_for_each_of_more_events():
        nonlocal total
        before, total = alpha.delivery(), emit(100_000)
        wait_until(lambda: alpha.json("status")["events"] == total, "they are in the spool")
        after = alpha.delivery()
        return sum(after[part] - before[part]
                   for part in ("acknowledged_bytes", "unsent_bytes")) / 100_000

    wait_until(lambda: bytes_for_each_of_more_events() > EVENT_BYTES, "packets go plain")
    alpha("destroy")
    assert alpha.summary(collector.folder)["by_event"] == {"load:item": total}


@pytest.mark.parametrize("at_sender, at_collector", [
    (["--compress"], []), ([], ["--compress"]), (["--bandwidth", "2M"], [])],
    ids=["asked for", "stored compressed", "capped"])
def test_options_that_call_for_compression(collector, alpha, key, at_sender, at_collector):
    collector.start(*key, *at_collector)
    connect(alpha, *key, "--live", *at_sender)
    assert sent_for_each_event(alpha, collector, 3) < EVENT_BYTES / 2


def test_a_slow_link_stays_compressed(collector, alpha, key):
    alpha.host.run(*"tc qdisc add dev cable root tbf rate 40mbit burst 32k latency 20ms".split())
    collector.start(*key)
    connect(alpha, *key, "--live")
    assert sent_for_each_event(alpha, collector, 10) < EVENT_BYTES / 2


def test_what_waits_for_a_collector_that_is_down_is_compressed(collector, alpha, key):
    collector.start(*key)
    connect(alpha, *key, "--live")
    alpha.load()(200_000)
    wait_until(lambda: alpha.json("status")["events"] == 200_000
               and not alpha.delivery()["unsent_bytes"], "they are delivered")
    collector.kill()
    wait_until(lambda: not alpha.delivery()["connected"], "the sender has noticed")
    alpha.load()(20_000)
    wait_until(lambda: alpha.json("status")["events"] == 220_000, "they are in the spool")
    assert alpha.delivery()["unsent_bytes"] < 20_000 * EVENT_BYTES / 2
    collector.start()
    alpha("destroy")
    assert alpha.summary(collector.folder)["by_event"] == {"load:item": 220_000}
