import http.client
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, WISP, program, run, wait_until
from writers import Writer, as_root

CALLS = program("kernel_calls")


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Installing Debian's package would start a server, so only the checker is unpacked."""
    tool = BUILD / "tools/promtool"
    if shutil.which("promtool") or tool.exists():
        return shutil.which("promtool") or tool
    if not shutil.which("apt-get"):
        pytest.skip("promtool is not installed, and there is no apt-get to fetch it")
    folder = tmp_path_factory.mktemp("prometheus")
    run("sh", "-ec", "apt-get download prometheus; dpkg-deb -x *.deb .", cwd=folder)
    tool.parent.mkdir(exist_ok=True)
    return shutil.move(folder / "usr/bin/promtool", tool)


class Endpoint:
    def __init__(self, wisp, *options):
        monitor = wisp.spawn(WISP, "monitor", "--listen", "0", "-i", "100ms", *options,
                             stderr=subprocess.PIPE)
        self.host, port = re.search(r"http://(.*):(\d+)/", monitor.stderr.readline()).groups()
        self.port = int(port)

    def ask(self, method="GET", path="/metrics", **options):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=120)
        connection.request(method, path, **options)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def page_with(self, words):
        return wait_until(lambda: words in (page := self.ask()[1]) and page, f"{words} is served")


def series(page):
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2])
            for line in page.splitlines() if not line.startswith("#")}


def test_promtool_accepts_the_page_whatever_processes_are_called(wisp, plant, promtool):
    child = plant('"a\\b"\n\udcff', "touch", 40)
    page = Endpoint(wisp).page_with(f'pid="{child.pid}"')
    assert r'comm="\"a\\b\"\\x0a\\xff"' in page
    run(promtool, "check", "metrics", input=page)


def test_promtool_accepts_the_names_of_counters_that_this_machine_lacks(wisp, promtool):
    page = "".join(f"# HELP {name} Text.\n# TYPE {name} "
                   f"{'counter' if name.endswith('_total') else 'gauge'}\n{name} 1\n"
                   for group in wisp.json("monitor", "--list")["groups"]
                   for counter in group["counters"]
                   if (name := counter.get("metric")))
    assert "wisp_hardware_cycles_total" in page
    run(promtool, "check", "metrics", input=page)


def test_totals_are_in_base_units_and_the_unknown_is_left_out(wisp, fake):
    fake.write({"proc/diskstats": "8 0 sda 7 0 16 1500 0 0 0 0 0 0 0\n"})
    served = series(Endpoint(wisp, "--root", fake.root).ask()[1])
    assert served['wisp_disk_read_bytes_total{device="sda"}'] == 8192
    assert served['wisp_disk_reading_seconds_total{device="sda"}'] == 1.5
    assert served['wisp_core_idle_seconds_total{core="0"}'] == 10
    assert served["wisp_memory_available_bytes"] == 800000 * 1024
    assert not [name for name in served if "flushes" in name or "pressure" in name]


def test_it_listens_on_loopback_and_a_taken_port_is_an_error(wisp):
    endpoint = Endpoint(wisp)
    assert endpoint.host == "127.0.0.1"
    assert "in use" in wisp.refuses("monitor", "--listen", endpoint.port)


def test_other_requests_are_refused_and_idle_peers_shut_nobody_out(wisp):
    endpoint = Endpoint(wisp)
    idle = [socket.create_connection((endpoint.host, endpoint.port)) for _ in range(40)]
    idle[-1].send(b"GET /met")
    assert endpoint.ask(path="/metrics?x=1")[0] == 200
    assert endpoint.ask("HEAD") == (200, "")
    assert endpoint.ask(path="/metricsx")[0] == 404
    assert endpoint.ask("POST")[0] == 405
    idle[-1].send(b"x" * 8184)
    assert idle[-1].recv(100).startswith(b"HTTP/1.1 431")
    for peer in idle:
        peer.close()


def test_the_tracers_own_figures_follow_the_daemon(wisp, tmp, promtool):
    endpoint = Endpoint(wisp)
    assert series(endpoint.ask()[1])["wisp_daemon_up"] == 0
    wisp("create", 'a "b"', "-o", tmp / "trace")
    wisp("enable-event", "--counters=100ms")
    wisp("start")
    label = r'{session="a \"b\""}'
    wait_until(lambda: series(endpoint.ask()[1])["wisp_session_lag_bytes" + label], "there is lag")
    wisp("stop")
    page = endpoint.ask()[1]
    run(promtool, "check", "metrics", input=page)
    served = {name.removeprefix("wisp_session_").removesuffix(label): value
              for name, value in series(page).items()}
    assert served["events_total"] == wisp.summary(tmp / "trace")["events"] > 0
    assert served["active"] == served["lost_events_total"] == served["lag_bytes"] == 0


def test_counts_at_the_source_are_served(wisp, promtool):
    wisp("create", "s", "--no-output")
    wisp("enable-event", "-u", "shop:order", "--count", "--by", "item", "--of", "qty",
         "--histogram")
    wisp("enable-event", "-u", "test:count", "--count", "--by", "number")
    wisp("enable-event", "-u", "web:done", "--count", "--from", "shop:order")
    wisp("start")
    writer, endpoint = Writer(wisp), Endpoint(wisp)
    for line in 'order 1 3 a"b', 'order 2 9 a"b', "request 1":
        writer.do(line)
    endpoint.page_with("wisp_count_duration_seconds_count")
    writer.do("fire 5000")
    page = endpoint.page_with("wisp_count_hits_total")
    run(promtool, "check", "metrics", input=page)
    served = {re.sub(r'(session|domain|channel|rule|event|of)="[^"]*",?', "", name): value
              for name, value in series(page).items()}
    assert served[r'wisp_count_hits_total{item="a\"b"}'] == 2
    assert served[r'wisp_count_value_spread_sum{item="a\"b"}'] == 12
    assert [served[rf'wisp_count_value_spread_bucket{{item="a\"b",le="{bound}"}}']
            for bound in (3, 7, 15, "+Inf")] == [1, 1, 2, 2]
    assert served["wisp_count_unlisted_hits_total{}"] + sum(
        value for name, value in served.items() if "number=" in name) == 5000
    assert served["wisp_count_unlisted_hits_total{}"] > 0


@as_root
def test_a_cgroup_is_served_with_its_path(wisp, tmp):
    if not run("findmnt", "-t", "cgroup2", status=None).stdout:
        pytest.skip("cgroup v2 is not mounted")
    run("cp", CALLS, tmp)
    wisp("create", "s", "--no-output")
    wisp("enable-event", "-k", "-e", f"uprobe:{tmp}/kernel_calls:main", "--count", "--by", "cgroup")
    wisp("start")
    run(tmp / "kernel_calls", "ask")
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    assert f'cgroup_path="{own}"' in Endpoint(wisp).page_with("wisp_count_hits_total{")


def test_iowait_stepping_back_does_not_look_like_a_restart(wisp, fake):
    fake.write({"proc/stat": "cpu  0 0 0 0 500\ncpu0 0 0 0 0 500\n"})
    endpoint = Endpoint(wisp, "--root", fake.root)
    endpoint.page_with("wisp_cpu_iowait_seconds_total 5\n")
    fake.write({"proc/stat": "cpu  0 0 0 700 498\ncpu0 0 0 0 700 498\n"})
    found = series(endpoint.page_with("wisp_cpu_idle_seconds_total 7\n"))
    assert found["wisp_cpu_iowait_seconds_total"] == 5
    assert found['wisp_core_iowait_seconds_total{core="0"}'] == 5
