"""What gets fuzzed. For a longer search: `NOCTULE_FUZZ_SECONDS=10 pytest tests/inputs -k search`.

A target takes a scratch folder and a `Random`, damages a valid input and uses it. It may succeed
or raise a `NoctuleError`; anything else is a finding.
"""

import json
import re
import shlex
import shutil
import signal
import time
import traceback
from contextlib import chdir, contextmanager, suppress
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path
from random import Random

from noctule import InputError, NoctuleError, read_workload, simulate
from noctule.analysis import compare
from noctule.analysis.report import report_page
from noctule.campaign import load_campaign, rerun
from noctule.charts.loading import load_all
from noctule.cli.batsim import parse, server_for
from noctule.formats.usage_trace import TraceReader
from noctule.simulation.explain import explain
from noctule.simulation.garbage import rare_collections
from noctule.simulation.preparation import conclude
from noctule.simulation.request import make_request
from noctule.simulation.serve import Service
from tests.inputs.mutator import mutate
from tests.inputs.readers import READERS, ROOT, SWF

DATA = ROOT / "tests/data"


@contextmanager
def naming(*names):
    """An `InputError` must say which file is at fault."""
    try:
        yield
    except InputError as error:
        assert any(name in str(error) for name in names), f"no file is named: {error}"
        raise


def read(reader, folder, draw):
    with naming(reader.name, "drawing.toml"):
        reader(folder, mutate(reader.sample, draw))


def run(name, folder, draw):
    """Extreme values that a reader lets through must not break the run either."""
    files = {r.name: r.sample for r in READERS if r.name in (name, "workload.json", "platform.xml")}
    for each, sample in files.items():
        (folder / each).write_bytes(mutate(sample, draw) if each == name else sample.encode())
    if name in ("workload.json", "platform.xml"):
        result = simulate(folder / "workload.json", platform=folder / "platform.xml")
    else:
        result = simulate(folder / name, nodes=None if name == SWF.name else 4)
    str(result.summary)
    result.save(folder / "result", overwrite=True)
    try:
        compare(folder / "result")
    except InputError as error:
        raise AssertionError(f"a run's own folder is refused: {error}") from None


def run_with(setting, name, folder, draw):
    [reader] = [reader for reader in READERS if reader.name == name]
    (folder / name).write_bytes(mutate(reader.sample, draw))
    (folder / "clean.swf").write_text(SWF.sample)
    machine = {"platform": ROOT / "platforms/energy.xml"} if setting == "power_cap" else {}
    str(simulate(folder / "clean.swf", **{setting: folder / name}, **machine).summary)


def read_usage_trace(folder, draw):
    """It follows Batsim's rules on line ends and blank lines, so it is not among `READERS`."""
    files = {
        "index.txt": "ranks.txt\nranks.txt\n",
        "ranks.txt": "0 m_usage 0.5 1e9\n1 m_usage 1 20\n",
    }
    damaged = draw.choice(list(files))
    for name, text in files.items():
        (folder / name).write_bytes(mutate(text, draw) if name == damaged else text.encode())
    TraceReader().ranks(str(folder / "index.txt"))


def draw_from_recipe(folder, draw):
    recipe = draw.choice(sorted((ROOT / "workloads").glob("*.toml")))
    text = re.sub(r"(?m)^#.*\n", "", recipe.read_text())
    shutil.copy(ROOT / "workloads/sample.swf", folder)
    (folder / recipe.name).write_bytes(mutate(text, draw))
    read_workload(folder / recipe.name)


@cache
def _messages(case, sender):
    lines = map(json.loads, (case / "messages.jsonl").read_text().splitlines())
    return [line["body"] for line in lines if line["from"] == sender]


def _frames(case, sender, draw):
    """One side of a recording, with one message damaged, lost or repeated."""
    bodies = _messages(case, sender)
    frames = [bytes.fromhex(b) if isinstance(b, str) else json.dumps(b).encode() for b in bodies]
    at = draw.randrange(len(frames))
    if draw.random() < 0.15:
        frames[at : at + draw.randint(0, 1)] = draw.choices(frames, k=draw.randint(0, 1))
    else:
        frames[at] = mutate(frames[at].decode(errors="replace"), draw)
    return frames


def _case(version, draw):
    return draw.choice(sorted((DATA / f"batsim{version}").glob("*/messages.jsonl"))).parent


def schedule(version, _, draw):
    service = Service(make_request({"policy": "fcfs"}), None, print)
    with rare_collections():
        for frame in _frames(_case(version, draw), "batsim", draw):
            service.conversation.reply(frame)
            if record := service.conversation.record:
                return conclude(service.assembly, record, service.manifest)


def stand_in_for_batsim(_, draw):
    case = _case(4, draw)
    with chdir(case):
        server = server_for(parse(shlex.split(Path("command.txt").read_text())))
    dialogue = server.dialogue()
    with suppress(StopIteration):
        for frame in [None, *_frames(case, "scheduler", draw)]:
            dialogue.send(frame)
    server.tracer.outputs()


def _damaged(original, folder, draw):
    shutil.rmtree(copy := folder / "damaged", ignore_errors=True)
    shutil.copytree(original, copy)
    file = draw.choice(sorted(path for path in copy.rglob("*.*") if path.is_file()))
    if draw.random() < 0.03:
        file.unlink()
    else:
        file.write_bytes(mutate(file.read_text(), draw))
    return copy


def read_back(use, folder, draw):
    if not (folder / "stored").exists():
        (folder / "stored.swf").write_text(SWF.sample)
        (folder / "stored.csv").write_text("time,node,downtime\n50,0,20\n")
        simulate(folder / "stored.swf", failures=folder / "stored.csv", out=folder / "stored")
    use(_damaged(folder / "stored", folder, draw))


TARGETS = {
    **{reader.name: partial(read, reader) for reader in READERS},
    **{
        f"run {name}": partial(run, name)
        for name in ("log.swf", "jobs.csv", "recipe.toml", "workload.json", "platform.xml")
    },
    "--failures": partial(run_with, "failures", "failures.csv"),
    "--capacity": partial(run_with, "capacity", "capacity.csv"),
    "--power-cap": partial(run_with, "power_cap", "cap.csv"),
    "--events": partial(run_with, "events", "events.txt"),
    "usage trace": read_usage_trace,
    "batsim4": partial(schedule, 4),
    "batsim5": partial(schedule, 5),
    "noctule-batsim": stand_in_for_batsim,
    "compare": partial(read_back, compare),
    "explain": partial(read_back, lambda run: (explain(run, 2), explain(run, 2, replay=True))),
    "rerun": partial(read_back, lambda run: str(rerun(run))),
    "campaign": lambda *given: load_campaign(_damaged(DATA / "format1/campaign", *given)),
}
SLOW_TARGETS = {
    "recipes": draw_from_recipe,
    "report": partial(read_back, lambda run: report_page(load_all(run))),
}


def attempt(name, seed, folder):
    """Whether the damaged input was accepted."""
    try:
        (TARGETS | SLOW_TARGETS)[name](folder, Random(f"{name} {seed}"))
    except NoctuleError:
        return False
    return True


def search(name, seconds, folder):
    """Try inputs for so much CPU time. Gives each distinct finding, with its seed."""

    def too_slow(*_):
        raise RuntimeError("it takes over 5 s")

    signal.signal(signal.SIGVTALRM, too_slow)
    findings, end = {}, time.process_time() + seconds
    for seed in takewhile(lambda _: time.process_time() < end, count()):
        signal.setitimer(signal.ITIMER_VIRTUAL, 5)
        try:
            attempt(name, seed, folder)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [f for f in frames if f.filename.startswith(str(ROOT / "src"))][-2:]
            place = " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in last)
            key = type(error), place or str(error)[-30:]
            findings.setdefault(key, f"{name}, seed {seed}, {place}: {error!r:.220}")
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{name}: {seed + 1} inputs")
    return list(findings.values())
