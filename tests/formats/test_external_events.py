import json

import pytest

from noctule import InputError, JobSpec, Workload, simulate
from noctule.formats.external_events import read_external_events
from noctule.model.profiles import Busy


def event(kind, time, hosts):
    return json.dumps({"type": f"machine_{kind}", "timestamp": time, "resources": hosts})


def test_a_host_that_leaves_finishes_its_job_and_takes_no_other(tmp_path):
    path = tmp_path / "events.txt"
    lines = [event("available", "30", 1), "", event("unavailable", 5, "1")]
    path.write_bytes("\r".join(lines).encode("utf-8-sig"))
    workload = Workload([JobSpec(name, 0, 2, 20, Busy(10)) for name in "ab"], 2)
    assert list(simulate(workload, events=path).jobs.finish_time) == [10, 40]
    path.write_text("")
    (warning,) = simulate(workload, events=path).summary["warnings"]
    assert "no external event in" in warning


BAD = {
    "write one whole JSON object on each line": "{",
    "missing required field `timestamp`": '{"type": "machine_available"}',
    "field `timestamp`": event("available", -1, "0"),
    "names no host": event("available", 9, ""),
    "there is no host 4": event("unavailable", 9, "3-4"),
    "hosts 1 are already unavailable": event("unavailable", 9, "1-2"),
    "hosts 2 are already available": event("available", 9, "1-2"),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message, tmp_path):
    (tmp_path / "e.txt").write_text(f"{event('unavailable', 5, '0-1')}\n{BAD[message]}\n")
    with pytest.raises(InputError, match=f"e.txt, line 2: .*{message}"):
        read_external_events([tmp_path / "e.txt"], 4)
