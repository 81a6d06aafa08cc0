"""Rotation, retention and snapshots at the collector, and shipping chunks on from there."""
import json
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, run, wait_until

from .network import assert_whole, read_back


def chunks(collector):
    return sorted(collector.folder.glob("alpha/*/archives/*"),
                  key=lambda chunk: int(chunk.name.rsplit("-", 1)[1]))


def test_rotation_retention_and_clear_happen_at_the_collector(collector, alpha, key):
    collector.start(*key)
    alpha.begin("turning", *key)
    emit = alpha.load()
    for number in range(3):
        emit(1000)
        url = alpha.json("rotate")["chunk"]
        assert len(alpha.events(url, *key)) == 1000
        assert read_back(chunks(collector)[number])[0][0] == 1000 * number
    emit(1000)
    alpha("clear")
    alpha("enable-rotation", "--keep-size", "40k")
    emit(7)
    alpha("destroy")
    assert read_back(collector.folder) == ([*range(2000, 3000), *range(4000, 4007)], 0)


@pytest.mark.parametrize("end", ["rotate", "destroy"])
def test_a_stream_that_leaves_the_collectors_folder_is_missed(collector, alpha, key, end):
    collector.start(*key)
    alpha.begin("listed", *key)
    alpha.load()(10)
    alpha(end)
    listing = wait_until(lambda: next(collector.folder.rglob(".streams"), None), "it is finished")
    next(listing.parent.glob("channel0*")).unlink()
    assert "the file is gone" in alpha("view", listing.parent, status=1).stderr


def test_snapshots_go_to_a_collector(collector, alpha, key):
    collector.start(*key)
    alpha.begin("flight", *key, "--snapshot")
    emit = alpha.load()
    emit(500)
    first, = alpha.json("snapshot", "record")["snapshots"]
    assert len(alpha.events(first["path"], *key)) == 500
    emit(500)
    second, = alpha.json("snapshot", "record", alpha.url, *key)["snapshots"]
    assert_whole(collector.folder / second["path"].split("/", 3)[3], 1000)


def test_the_program_is_retried_across_restarts_and_its_chunk_kept(collector, alpha, key, tmp):
    script = ("import json, os, sys; print(json.dumps(sys.argv[1:]), file=sys.stderr); "
              f"sys.exit(0 if os.path.exists('{tmp}/works') else 3)")
    name = "a b;$(touch x) 'c"
    collector.start(*key, "--on-chunk", sys.executable, "--on-chunk-arg", "-c",
                    "--on-chunk-arg", script)
    alpha.begin(name, *key)
    alpha("enable-rotation", "--keep-size", "1")
    emit = alpha.load()
    emit(100)
    alpha("clear")
    for _ in range(2):
        emit(100)
        alpha("rotate")
    old, new = chunks(collector)
    failed = f"exited with 3 for 'alpha/{name}/archives/{old.name}'"
    wait_until(lambda: collector.log().count(failed) >= 2, "it has been retried")
    collector.kill()
    assert len(read_back(old)[0]) == 100

    (tmp / "works").touch()
    collector.start()
    wait_until(lambda: not list((collector.folder / ".queue").iterdir()), "the queue is empty")
    assert chunks(collector) == [new]
    calls = {tuple(json.loads(line)) for line in collector.log().splitlines()
             if line.startswith("[") and line.count("[") == 1 and line.endswith("]")}
    assert calls == {(str(chunk), str(chunk.relative_to(collector.folder))) for chunk in (old, new)}


def s3_programs():
    folder = BUILD / "s3/bin"
    if not (folder / "weed").exists():
        if not shutil.which("micromamba"):
            pytest.skip("rclone and seaweedfs come from conda-forge, which takes micromamba")
        run("micromamba", "create", "-y", "-p", folder.parent, "-c", "conda-forge", "rclone",
            "seaweedfs", timeout=900)
    return folder


def test_the_recipe_ships_chunks_to_s3(collector, alpha, key, tmp, cleanup, monkeypatch):
    programs, host = s3_programs(), collector.host
    (tmp / "s3.json").write_text(json.dumps({"identities": [{
        "name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}],
        "actions": ["Admin"]}]}))
    (tmp / "rclone.conf").write_text(
        "[store]\ntype = s3\nprovider = SeaweedFS\nendpoint = http://127.0.0.1:8333\n"
        "access_key_id = test\nsecret_access_key = test\n")
    monkeypatch.setenv("RCLONE_CONFIG", str(tmp / "rclone.conf"))
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    # It makes sockets with fixed names in /tmp, so it gets a /tmp of its own.
    script = """exec 3<"$0" <"$1" && mount -t tmpfs none /tmp && cat >/tmp/s3.json &&
        exec /proc/self/fd/3 server -dir=/tmp -ip=127.0.0.1 -master.telemetry=false -s3 \
            -s3.config=/tmp/s3.json -master.volumeSizeLimitMB=16 -volume.max=20"""
    store = subprocess.Popen([*host.enter, "unshare", "--mount", "sh", "-c", script,
                              programs / "weed", tmp / "s3.json"],
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    cleanup(lambda: (store.kill(), store.wait()))

    wait_until(lambda: host.run("ss", "-Hltn", "sport = 8333").stdout, "the store listens")
    collector.start(*key, "--compress", "--on-chunk", ROOT / "examples/ship-chunk",
                    "--on-chunk-arg", "store:traces")
    alpha.begin("shipped", *key)
    emit = alpha.load()
    emit(5000)
    alpha("rotate")
    emit(5000)
    alpha("destroy")
    alpha.record(77, *key)
    wait_until(lambda: not list((collector.folder / ".queue").iterdir()), "all is shipped")
    assert not list(collector.folder.rglob("metadata"))

    host.run("rclone", "copy", "store:traces", tmp / "fetched")
    alpha("export", "--format", "ctf", tmp / "fetched", "-o", tmp / "plain")
    assert_whole(tmp / "plain/alpha/shipped", 10000)
    assert_whole(tmp / "plain/alpha/stream_load", 77)
