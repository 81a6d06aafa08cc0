"""Who is let in, and what happens to bad input. Each time, a good sender is at work too."""
import random
import shutil
import socket
import subprocess

import pytest
from harness import WISP, run, wait_until

from . import wire
from .network import COLLECTORD, assert_whole, read_back

OPEN = ("--insecure", "--listen", "0.0.0.0")


@pytest.fixture
def bystander(collector, alpha):
    """Call it once the collector runs. After the test, its trace must be whole."""
    emitters = []

    def begin(*options):
        alpha.begin("good", "--live", *options)
        emitters.append(alpha.load())
        emitters[0](1000)
    yield begin
    emitters[0](1000)
    alpha("destroy", "good")
    assert_whole(next(collector.folder.glob("*/good")), 2000)
    assert "resumes" not in collector.log().replace("resumes 'mock", "")


def certify(folder, name, authority=None, address=None, *more):
    """The options that name a new certificate, and its authority's."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    signed = ["-CA", folder / f"{authority}.pem", "-CAkey", folder / f"{authority}.key",
              "-addext", "basicConstraints=CA:false"] if authority else []
    named = ["-addext", f"subjectAltName=IP:{address}"] if address else []
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}",
        "-out", certificate, "-keyout", key, *signed, *named, *more)
    return "--cert", certificate, "--key", key, "--ca", folder / "trusted.pem"


def test_without_the_key_nobody_writes_lists_or_reads(collector, alpha, key, bystander, tmp):
    collector.start(*key)
    bystander(*key)
    run(COLLECTORD, "--new-key", tmp / "other.key")
    certify(tmp, "trusted")
    certificate = certify(tmp, "web1", "trusted")
    for command in (("create", "bad", "--set-url"), ("list",), ("view",)):
        assert "does not accept this key" in alpha.refuses(*command, alpha.url,
                                                           "--key-file", tmp / "other.key")
        assert "does not accept this key" in alpha.refuses(*command, alpha.url, *certificate)
        assert "needs --key-file" in alpha.refuses(*command, alpha.url)
    collector.logs("refused: it has the wrong key")
    assert [folder.name for folder in collector.folder.glob("*/*")] == ["good"]
    assert alpha("list", alpha.url, env={"WISP_KEY_FILE": str(key[1])}).stdout


def test_certificates_are_checked_both_ways_and_name_hosts(collector, alpha, bystander, tmp, key):
    certify(tmp, "trusted")
    certify(tmp, "untrusted")
    collector.start(*certify(tmp, "collector", "trusted", alpha.address))
    good = certify(tmp, "web1", "trusted")
    bystander(*good)
    assert (collector.folder / "web1/good").is_dir()

    def refusal(*credentials, url=alpha.url):
        return alpha.refuses("create", "bad", "--set-url", url, *credentials)
    assert "does not accept" in refusal(*certify(tmp, "web2", "untrusted"))
    collector.logs("refused: its certificate is not trusted")
    assert "certificate is not trusted" in refusal(*good[:-1], tmp / "untrusted.pem")
    assert "IP address mismatch" in refusal(*good, url=f"wisp://[{alpha.address6}]")
    assert "certificate is not trusted" in refusal(*key)
    assert "all of --cert, --key and --ca" in refusal(*good[:4])


def test_a_common_name_is_decoded_and_must_stand_alone(collector, alpha, tmp):
    certify(tmp, "trusted")
    collector.start(*certify(tmp, "collector", "trusted", alpha.address))
    (tmp / "wide.cnf").write_text("[req]\ndistinguished_name=req\nstring_mask=MASK:0x800\n")
    wide = certify(tmp, "web1", "trusted", None, "-config", tmp / "wide.cnf")
    assert "BMPSTRING" in run("openssl", "asn1parse", "-in", wide[1]).stdout
    alpha("create", "good", "--set-url", alpha.url, *wide)
    alpha("destroy", "good")
    assert (collector.folder / "web1/good").is_dir()
    twice = certify(tmp, "web2", "trusted", None, "-subj", "/CN=web1/CN=web2")
    assert "host name ''" in alpha.refuses("create", "bad", "--set-url", alpha.url, *twice)


def test_a_key_survives_editors_and_pasting(collector, alpha, key, tmp):
    collector.start(*key)
    secret = key[1].read_bytes().strip()
    for text in (b"\xef\xbb\xbf" + secret + b"\r\n", b"\n  " + secret):
        (tmp / "copy.key").write_bytes(text)
        alpha("list", alpha.url, "--key-file", tmp / "copy.key")
    (tmp / "copy.key").write_bytes(secret + b"\0")
    assert "does not accept" in alpha.refuses("list", alpha.url, "--key-file", tmp / "copy.key")


def test_an_alert_about_something_else_does_not_blame_the_key(wisp, key):
    internal_error = b"\x15\x03\x03\0\2\2\x50"
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = wisp.spawn(WISP, "list", "wisp://%s:%d" % server.getsockname(), *key,
                            stderr=subprocess.PIPE)
        with server.accept()[0] as connection:
            connection.sendall(internal_error)
            assert "TLS failed: tlsv1 alert internal error" in client.stderr.read()


def test_only_tls_1_3_is_spoken(collector, alpha, tmp):
    certify(tmp, "trusted")
    collector.start(*certify(tmp, "collector", "trusted", alpha.address))
    _, certificate, _, key, _, authority = certify(tmp, "web1", "trusted")
    command = ("openssl", "s_client", "-brief", "-connect", f"{alpha.address}:5346", "-cert",
               certificate, "-key", key, "-CAfile", authority)
    assert "TLSv1.3" in alpha.run(*command).stderr
    assert "protocol version" in alpha.run(*command, "-tls1_2", status=1).stderr


def test_a_sender_with_a_key_never_falls_back_to_plain_text(collector, alpha, key):
    collector.start(*OPEN)
    assert "does not use TLS" in alpha.refuses("create", "--set-url", alpha.url, *key)


def test_without_tls_it_listens_only_on_loopback(collector, alpha):
    told = collector.host.run(COLLECTORD, "-o", collector.folder, "--listen", "0.0.0.0", status=1)
    assert "--insecure" in told.stderr
    collector.start()
    assert "Connection refused" in alpha.refuses("list", alpha.url)
    for address in ("127.0.0.1", "::1"):
        collector.host.connect(address, 5346).close()


def test_bad_input_is_refused_and_logged(collector, alpha, bystander, tmp):
    bomb = wire.zeros_compressed(40 << 20)
    greeted = wire.hello()
    cases = {
        "not its protocol": b"GET / HTTP/1.1\r\n\r\n",
        "does not hold a JSON object": wire.frame("H", b"\xff\xfe"),
        "version 1 of the protocol, not 2": wire.hello(version=2),
        "over the limit of 4": b"H\x00\x00\x01\x00",
        "'nobody' is not a role": wire.hello(role="nobody"),
        "truncated frame: 3 bytes": greeted + b"P\x01\x00",
        "truncated frame: 106 of 107": greeted + wire.packet("ust/x", 0, b"a")[:-1],
        "over the limit of 32": greeted + b"P\xff\xff\xff\xff",
        "no frame of type 90": greeted + wire.frame("Z", b""),
        "has a bad header": greeted + wire.frame("P", b"ust/x\0" + bytes(100)),
        "would expand to 1.0 TiB": greeted + wire.packet("ust/x", 0, b"\1" + bomb, 1 << 40),
        "would expand to 40": greeted + wire.packet("ust/x", 0, b"\1" + bomb, 1 << 20),
        "expand to 40.0 MiB, over": greeted + wire.frame("M", b"ust\0" + bomb),
        "does not hold the 999 bytes": greeted + wire.packet(
            "ust/x", 0, b"\2" + wire.zeros_compressed(500), 999),
        "no zstd frame starts": greeted + wire.frame("M", b"ust\0\x50\x2a\x4d\x18" + bytes(4)),
        "not one whole zstd frame": greeted + wire.frame(
            "M", b"ust\0" + wire.zeros_compressed(5) + wire.zeros_compressed(0)),
        "a clock cannot be off": greeted + wire.frame("T", {"error_ns": -1}),
        "host name '..'": wire.hello(host=".."),
        "session name '../../out'": wire.hello(session="../../out"),
        "id '/../../../out'": wire.hello(id="/../../../out"),
        "'../../../out' is refused": greeted + wire.packet("../../../out", 0),
        f"'{tmp}/out' is refused": greeted + wire.packet(f"{tmp}/out", 0),
        "'a/../../../../out' is refused": greeted + wire.frame("M", b"a/../../../../out\0"),
        "'../../alpha' is refused": greeted + wire.frame("R", {"folder": "../../alpha"}),
        "folder '../../alpha'": greeted + wire.frame("F", {"folder": "c", "tops": ["../../alpha"]}),
        "'../home' is refused": wire.hello(role="read", path="../home"),
    }
    collector.start(*OPEN)
    bystander()
    for reason, sent in cases.items():
        with alpha.connect() as connection:
            connection.sendall(sent)
            connection.shutdown(socket.SHUT_WR)
            assert reason in wire.refusal(connection)
        assert reason in collector.log()
    assert not list(tmp.rglob("out*"))
    collector.assert_peak_memory_under(32 << 20)


@pytest.mark.unaudited("the collector stores mangled packets as they came")
def test_mangled_frames_never_harm_the_collector(collector, alpha, bystander):
    alpha.begin("sample", url=f"{alpha.url}:1")
    alpha.load()(300)
    alpha("destroy", "--no-wait")
    sample = next((alpha.home / ".wisp/spool").glob("*/0*")).read_bytes()
    collector.start(*OPEN)
    bystander()
    chance = random.Random(1)
    for number in range(300):
        mangled = bytearray(sample)
        for _ in range(chance.choice((1, 3, 30))):
            mangled[chance.randrange(len(mangled))] = chance.randrange(256)
        with alpha.connect() as connection:
            connection.sendall(wire.hello(session=f"s{number}") + mangled)
            connection.shutdown(socket.SHUT_WR)
            wire.refusal(connection)
    assert collector.log().count("refused") > 200


def test_clients_that_stall_are_dropped(collector, alpha, cleanup):
    collector.start(*OPEN, "--idle-timeout", "1s")
    stalled = []
    for sent in (b"", b"H", wire.hello(), wire.hello(id="2") + wire.packet("ust/x", 0)[:20]):
        stalled.append(alpha.connect())
        cleanup(stalled[-1].close)
        stalled[-1].sendall(sent)
    alpha.record(1000)
    for connection in stalled:
        assert "stalled for 1" in wire.refusal(connection)
    assert collector.log().count("refused: it stalled") >= 4
    assert_whole(collector.folder / "alpha", 1000)


def test_a_crowd_that_never_greets_cannot_keep_senders_out(collector, alpha, cleanup):
    collector.start(*OPEN)
    for _ in range(300):
        cleanup(alpha.connect().close)
    alpha.record(1000)
    alpha("send")
    assert_whole(collector.folder, 1000)


def test_connections_past_the_limit_are_refused(collector, alpha, bystander):
    collector.start(*OPEN, "--max-connections", "3")
    bystander()
    collector.logs("starts 'alpha/good'")
    with alpha.connect() as first, alpha.connect() as second:
        for number, connection in enumerate((first, second)):
            connection.sendall(wire.hello(id=str(number)))
            assert wire.receive(connection)[0] == "w"
        assert "limit of 3 connections" in alpha.refuses("list", alpha.url)


def test_a_host_over_its_quota_waits_for_room_and_others_go_on(collector, new_sender, key):
    alpha, beta = new_sender("alpha"), new_sender("beta")
    collector.start(*key, "--quota", "1M")
    alpha.record(30000, *key, url=f"{alpha.url}/old")
    assert "has used its quota of 1" in alpha.record(30000, *key, url=f"{alpha.url}/new").stderr
    for _ in range(10):  # on a slow link, the next try is often welcomed before wisp gives up
        assert "has used its quota of 1" in alpha("send", "--bandwidth", "400K", status=1).stderr
    assert len(read_back(collector.folder / "alpha")[0]) < 40000
    beta.record(30000, *key)
    assert_whole(collector.folder / "beta", 30000)
    run("rm", "-r", collector.folder / "alpha/old")
    wait_until(lambda: alpha("send", status=None).returncode == 0, "there is room again")
    assert_whole(collector.folder / "alpha/new", 30000)


@pytest.mark.parametrize("options, told", [
    (("--set-url", "net://relay:5342:5343"), "run 'wisp-collectord -o DIR' there instead, and use "
                                             "wisp://relay"),
    (("--set-url", "ftp://relay"), "no URL that wisp knows"),
    (("--set-url", "wisp://"), "is not an address"),
    (("--set-url", "wisp://::1"), "IPv6 in brackets"),
    (("--set-url", "wisp://[::1]:70000"), "up to 65535"),
    (("--set-url", "wisp://[::1]", "--key-file", "/nonexistent"), "'/nonexistent'"),
    (("--set-url", "wisp://[::1]", "--key-file", "/dev/null"), "fewer than 32 bytes"),
    (("--set-url", "wisp://[::1]", "--spool-size", "1"), "at least 64"),
    (("-o", "/nonexistent", "--bandwidth", "1M"), "is a folder"),
])
def test_a_mistaken_destination_gets_one_line(wisp, options, told):
    assert told in wisp.refuses("create", *options)


def test_a_mistaken_collector_gets_one_line(collector, key):
    def refusal(*options):
        line, = collector.host.run(COLLECTORD, *options, status=1).stderr.splitlines()
        return line
    output = ("-o", collector.folder)
    assert "-o DIR" in refusal()
    assert "did you mean '--quota'" in refusal("--qouta")
    assert "File exists" in refusal("--new-key", key[1])
    assert key[1].stat().st_mode & 0o777 == 0o600
    assert "--on-chunk-arg" in refusal(*output, "--on-chunk", "echo done")
    collector.start()
    assert "Address already in use" in refusal(*output)
    assert "another collector" in refusal(*output, "--listen", "127.0.0.1:0")


def test_roots_daemon_reads_keys_and_writes_spools_only_as_the_user(collector, alpha, key, tmp):
    shutil.copy(WISP, tmp)
    member = ("setpriv", "--reuid=61001", "--regid=61001", "--groups=tracing", tmp / "wisp")
    alpha("create", "roots", "--no-output")
    for folder in (alpha.home, alpha.home / ".wisp"):
        folder.chmod(0o777)
    # `load` leaves it to the daemon to open the key and the spool.
    for name, options in (("keyed", key), ("spooled", ("--spool", tmp / "roots-spool"))):
        alpha("create", name, "--set-url", alpha.url, *options)
        alpha("save", name, "-o", tmp / "saved")
        alpha("destroy", name, "--no-wait")
        run("chmod", "-R", "a+rX", tmp / "saved")
        (alpha.home / ".wisp/spool").chmod(0o777)
        told = alpha.run(*member, "load", "-i", tmp / f"saved/{name}.lttng", status=1).stderr
        assert f"{options[1]}" in told and "Permission denied" in told
    alpha.run(*member, "create", "mine", "--set-url", alpha.url)
    assert {path.stat().st_uid for path in (alpha.home / ".wisp/spool").glob("mine*/*")} == {61001}
