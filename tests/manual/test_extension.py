"""A source, a command and a report are each one new file, as doc/architecture.md says."""
import json

import judge
from harness import BUILD, wait_until


def test_a_new_source_is_enabled_by_a_new_command_and_read_by_a_new_report(wisp, tmp):
    def extended(*arguments, **options):
        return wisp.run(BUILD / "tests/manual/bin/wisp", *arguments, **options)

    assert "enable-heartbeat" in extended("help").stdout
    extended("create", "--live", "-o", tmp / "trace")
    assert "'soon'" in extended("enable-heartbeat", "soon", status=1).stderr
    extended("enable-heartbeat", "1ms")
    extended("start")
    wait_until(lambda: wisp.json("status")["events"] > 3, "the heart beats")
    extended("rotate")
    beats = wisp.json("destroy")["events"]
    assert judge.count(tmp / "trace") == beats
    answer = json.loads(extended("report", "pulse", "--json", tmp / "trace").stdout)
    assert answer["delay"]["count"] == beats - 1
