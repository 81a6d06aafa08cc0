"""`wisp export --format ctf` makes what earlier releases stored fit for other readers."""
import pytest

import audit
import judge


@pytest.mark.parametrize("name", ["programs", "compressed", "kernel", "archive", "collected"])
def test_the_copy_has_the_same_events_and_passes_the_audit(wisp, samples, tmp, name):
    wisp("export", "--format=ctf", samples / name, "-o", tmp / "copy")
    audit.check(tmp / "copy")
    events = wisp.events(tmp / "copy")
    assert events == wisp.events(samples / name)
    assert judge.tally(tmp / "copy") == (len(events), wisp.summary(samples / name)["lost"])


def test_losses_and_gaps_in_empty_packets_are_kept(wisp, samples, tmp):
    file = max((samples / "programs").rglob("channel0_*"), key=lambda file: file.stat().st_size)
    whole, last = file.read_bytes(), audit.packets(file)[-1]
    magic, uuid, kind, stream, *_, cpu = audit.HEADER.unpack_from(whole)

    def empty(time, sequence, lost):
        bits = 8 * audit.HEADER.size
        return audit.HEADER.pack(magic, uuid, kind, stream, time, time, bits, bits, sequence, lost,
                                 cpu)

    def renumbered(packet):
        header = list(audit.HEADER.unpack_from(whole, packet.offset))
        header[8:10] = packet.sequence + 2, 5
        return audit.HEADER.pack(*header) + \
            whole[packet.offset + audit.HEADER.size:packet.offset + packet.size]

    file.write_bytes(whole[:last.offset] + empty(last.begin, last.sequence + 1, 5) +
                     renumbered(last) + empty(last.end, last.sequence + 3, 12))
    wisp("export", "--format=ctf", samples / "programs", "-o", tmp / "copy")
    audit.check(tmp / "copy")
    before, after = wisp.summary(samples / "programs"), wisp.summary(tmp / "copy")
    assert (after["events"], after["lost"], after["gaps"]) == (before["events"], 12, 1)
    assert (before["lost"], before["gaps"]) == (12, 1)


def test_a_stream_with_stacks_and_no_events_no_longer_aborts_babeltrace(wisp, samples, tmp):
    metadata = next((samples / "programs").rglob("metadata"))
    text = metadata.read_text()
    stream = text[text.index("\nstream {"):text.index("\n};", text.index("\nstream {"))]
    stream = stream.split("\n\tevent.context")[0].replace("id = 0;", "id = 9;", 1)
    metadata.write_text(
        text + stream + "event.context := struct { uint16_t n; uint64_t stack[n]; };\n};\n")
    wisp("export", "--format=ctf", samples / "programs", "-o", tmp / "copy")
    assert judge.count(tmp / "copy") == len(wisp.events(samples / "programs"))
