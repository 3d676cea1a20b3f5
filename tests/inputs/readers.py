"""Every reader of users' files, with a small clean sample. A new reader gets a line here."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from noctule import read_workload
from noctule.analysis import load_results
from noctule.campaign import Campaign
from noctule.features.carbon.kinds import INTENSITY, PRICES
from noctule.features.carbon.series_files import read_series
from noctule.features.energy import tables as energy_tables
from noctule.features.energy.counter_tables import read_counters
from noctule.features.feedback.session_files import read_sessions
from noctule.features.harvest.load_measures import read_load_measures
from noctule.features.io import tables as io_tables
from noctule.features.requests import runtimes
from noctule.features.resilience.failure_logs import read_failure_log
from noctule.features.resilience.task_files import read_chain
from noctule.features.slurm.accounting import Accounting
from noctule.formats.external_events import read_external_events
from noctule.formats.machine_files import read_machine
from noctule.formats.simgrid import read_platform
from noctule.formats.slurm_conf import platform_of, read_slurm_conf
from noctule.formats.wfformat import read_workflow
from noctule.learn import load_agent
from noctule.model.calendar import Calendar
from tests.tools import J, workload

ROOT = Path(__file__).parents[2]


class Reader(NamedTuple):
    name: str
    """Of the file."""
    read: Callable
    """Path -> something that compares equal when the content is understood alike."""
    sample: str

    def __call__(self, folder, content):
        (path := folder / self.name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return self.read(path)


def _jobs(path):
    read = read_workload(path)
    return read.jobs, read.nodes, read.dropped


def _results(path):
    results = load_results(path)
    return results.summary, results.jobs[["job_id", "finish_time", "allocated_resources"]].to_csv()


def _past_runs(path):
    runs = runtimes.read_runs(path, runtimes.Selection())
    return runs.seconds, runs.tasks


def _drawn(path):
    (recipe := path.with_name("drawing.toml")).write_text(
        f'kind = "synthetic"\njobs = 9\nnodes = 4\nload = 0.5\nsize = 1\n[runtime]\n'
        f'file = "{path.name}"\ncolumn = "runtime"\n'
    )
    return _jobs(recipe)


def _plan(path):
    path.with_name("log.swf").write_text(SWF.sample)
    return Campaign.from_file(path).plan()


def _hosts(path):
    platform = read_platform(path)
    return [(host.name, host.speeds) for host in (*platform.hosts[:50], *platform.stores[:50])]


def _nodes(platform):
    return [(host.name, host.cores, dict(host.properties)) for host in platform.hosts[:50]]


def _associations(path):
    found = Accounting([]).associations(path, "", set())
    return {key: (a.shares, a.caps, a.parent and a.parent.account) for key, a in found.items()}


def _qos(path):
    return {name: repr(qos) for name, qos in Accounting([]).qos(path, set()).items()}


def _periods(down):
    calendar, ids = Calendar(1740787200), {"n1": 0, "n2": 1, "n3": 2}
    return lambda path: Accounting([]).periods(path, calendar, ids, down=down)


def _sessions(path):
    return read_sessions(path, workload(1, J(1, 5), J(1, 5), J(1, 5)).jobs)


TABLES = [
    Reader(
        "jobs.csv",
        _jobs,
        "job_id,submit,nodes,runtime,walltime,user\n"
        "1,0,2,100.5,200,ann\n2,10.25,1,3000,3600,bob\n3,20,4,7.5,60,ann\n",
    ),
    Reader(
        "dump.sacct",
        _jobs,
        "JobID,User,Submit,Start,Elapsed,Timelimit,NNodes,State\n"
        "11,ann,2024-01-30T08:00:00,2024-01-30T08:05:00,01:00:00,02:00:00,2,COMPLETED\n"
        "12,bob,2024-01-31T09:00:00,2024-01-31T09:00:10,1-00:00:00,1-00:00:00,1,TIMEOUT\n",
    ),
    Reader(
        "out_jobs.csv",
        _results,
        "job_id,submission_time,requested_time,success,starting_time,finish_time,"
        "allocated_resources\n1,0,200,1,0,100.5,0-1\n2,10.25,3600,1,100.5,3100.5,0 2-3\n",
    ),
    Reader("drawn.csv", _drawn, "run,runtime\n1,100.5\n2,3000\n3,7.25\n"),
    Reader("failures.csv", read_failure_log, "time,node,downtime\n100.5,3,60\n2000,0,7.25\n"),
    Reader("chain.csv", read_chain, "length,checkpoint,recovery\n100.5,3,6\n2000,20,7.25\n"),
    Reader("runs.csv", _past_runs, "user,runtime\nann,100.5\nann,2000\nann,7.25\n"),
    Reader(
        "tasks.csv",
        _past_runs,
        "run,task,runtime,memory\n1,1,10.5,2000\n1,2,20,9000\n2,1,7.25,2100\n2,2,30,8000\n",
    ),
    Reader("trace.mem", runtimes.read_trace, "time,memory\n0,2000\n2.5,9000\n5,2100\n"),
    Reader("senders.csv", io_tables.read_senders, "bandwidth,probability\n2000,0.25\n900,0.5\n"),
    Reader(
        "bandwidth.csv", io_tables.read_bandwidth_trace, "time,bandwidth\n0,2000\n2.5,0\n5,90.5\n"
    ),
    Reader(
        "cap.csv",
        lambda path: energy_tables.read_cap(path, 5000, None),
        "time,watts\n0,9000\n100.5,4500.25\n",
    ),
    Reader(
        "prices.csv",
        lambda path: read_series(path, PRICES)[1:4],
        "time,price\n0,2000\n1800.5,45.25\n",
    ),
    Reader(
        "capacity.csv",
        lambda path: energy_tables.read_capacity(path, 8, None),
        "time,nodes\n0,2\n100.5,4\n",
    ),
    Reader(
        "frequencies.csv",
        energy_tables.read_measures,
        "frequency,time,power\n1.2,200,90.5\n2.4,110.25,150\n",
    ),
    Reader(
        "counters.csv",
        lambda path: read_counters(path)[:3],
        "workload,cycles,volts,watts\ncg,100,0.9,90.5\nlu,2500,1.25,150\n",
    ),
    Reader("loads.csv", read_load_measures, "time,tasks,load\n0,10,1.5\n30,20,3.25\n60,5,1\n"),
    Reader(
        "needs.csv",
        _jobs,
        "job_id,submit,nodes,cpus,memory,gpus,after,runtime,partition\n"
        "1,0,2,8,4G,0,,100.5,cpu\n2,10.25,1,2,512M,1,1,3000,gpu\n",
    ),
    Reader(
        "nodes.csv",
        lambda path: _nodes(read_machine(path)),
        "name,cores,memory (GiB),gpus,partition\nn[1-2],16,62.5,0,cpu\ng1,32,128,4,gpu\n",
    ),
    Reader(
        "carbon.csv",
        lambda path: read_series(path, INTENSITY)[1:],
        "datetime,intensity\n2025-03-01T00:00:00,210.5\n2025-03-01T01:00:00,95.25\n",
    ),
    Reader(
        "assoc.txt",
        _associations,
        "Account,User,ParentName,Share,MaxJobs,Priority\n"
        "root,,,1,,0\nlab,,root,10,20,0\nlab,ann,,2,5,2\n",
    ),
    Reader(
        "qos.txt", _qos, "Name,UsageFactor,MaxWall,Priority\nnormal,1,,0\nlong,0.5,2-00:00:00,9\n"
    ),
    Reader(
        "downtime.txt",
        _periods(down=True),
        "NodeName,State,TimeStart,TimeEnd\nn1,DOWN,2025-03-01T08:00:00,2025-03-01T09:30:00\n"
        "n3,DRAIN,2025-03-14T08:00:00,Unknown\n",
    ),
    Reader(
        "reservations.txt",
        _periods(down=False),
        "Name,Nodes,Start,End\ncourse,n[1-2],2025-03-01T08:00:00,2025-03-01T09:30:00\n",
    ),
]
SINFO = Reader(
    "sinfo.txt",
    lambda path: _nodes(read_machine(path)),
    "NODELIST PARTITION CPUS MEMORY GRES\nn[1-2] cpu* 16 64000 (null)\ng1 gpu 32 128000 gpu:t4:4\n",
)
SLURM_CONF = Reader(
    "slurm.conf",
    lambda path: _nodes(platform_of(read_slurm_conf(path))),
    "ClusterName=lab # ours\nNodeName=DEFAULT RealMemory=64000\nNodeName=n[1-2] CPUs=16\n"
    "PartitionName=all Nodes=ALL Default=YES\nNodeName=g1 Gres=gpu:t4:4 CPUs=32 Weight=100\n",
)
SWF = Reader(
    "log.swf",
    _jobs,
    "; MaxProcs: 4\n; UnixStartTime: 843480031\n; TimeZoneString: Europe/Stockholm\n"
    "1 0 5 100.5 2 -1 -1 2 200 -1 1 7 1 3 1 -1 -1 -1\n"
    "2 10 0 3000 1 -1 -1 1 3600 -1 1 8 1 3 1 -1 -1 -1\n"
    "3 20 9 60 4 -1 -1 -1 60 -1 0 7 1 4 1 -1 -1 -1\n",
)
DOCUMENTS = [
    Reader(
        "agent.json",
        lambda path: [(w.tolist(), b.tolist()) for w, b, _ in load_agent(path)().act.layers],
        '{"noctule_agent": 1, "slots": 4, "binding": false, "backfill": true, "wait": -9,\n'
        '"layers": [\n{"weight": [[0, 1.5, -1, 0, 0, 0, 0, 0]], "bias": [0.25]}\n]}\n',
    ),
    Reader(
        "sacct.json",
        _jobs,
        '{"jobs": [\n{"job_id": 3, "allocation_nodes": 2, "user": "ann",\n'
        '"state": {"current": ["COMPLETED"]}, "array": {"job_id": 1, "task_id": 2},\n'
        '"time": {"submission": 1740992490, "start": 1740992500, "end": 1740992790,\n'
        '"elapsed": 290, "limit": {"set": true, "infinite": false, "number": 30}}}\n]}\n',
    ),
    Reader(
        "pbs.log",
        _jobs,
        "03/03/2025 10:00:00;Q;7.srv;queue=long\n"
        "03/03/2025 10:02:00;E;7.srv;user=ann queue=long ctime=1740992400 start=1740992410 "
        "exec_host=a/0*4+b/0*4 Resource_List.walltime=01:00:00 end=1740992520 Exit_status=0 "
        "resources_used.walltime=00:01:48\n",
    ),
    Reader("workload.json", _jobs, (ROOT / "workloads/profiles.json").read_text()),
    Reader("platform.xml", _hosts, (ROOT / "platforms/pfs.xml").read_text()),
    Reader(
        "recipe.toml",
        _jobs,
        'kind = "synthetic"\njobs = 9\nnodes = 4\nload = 0.5\nsize = 1\n\n'
        '[runtime]\nvalues = [60, "2m"]\n',
    ),
    Reader(
        "campaign.toml",
        _plan,
        'title = "Two"\n\n[run]\nworkload = "log.swf"\n\n'
        '[grid]\npolicy = ["fcfs", "easy"]\nspeed = [1, 2.5]\n\n[cases.short]\norder = "spf"\n',
    ),
    Reader(
        "sessions.json",
        _sessions,
        '{"noctule_sessions": 1, "sessions": [\n{"id": 0, "jobs": ["1", "2"]},\n'
        '{"id": 1, "jobs": [3], "after": [0], "think": [2.5]}\n]}\n',
    ),
    Reader(
        "events.txt",
        lambda path: [event[:4] for event in read_external_events([path], 4)],
        '{"type": "machine_unavailable", "resources": "0-1", "timestamp": 3}\n'
        '{"type": "machine_available", "resources": "1", "timestamp": 7.5}\n',
    ),
    Reader(
        "workflow.json",
        read_workflow,
        '{"workflow": {"tasks": [\n{"name": "a", "runtime": 2.5, "children": ["b"]},\n'
        '{"name": "b", "runtime": 7, "cores": 2, "parents": ["a"]}\n]}}\n',
    ),
    Reader(
        "tasks.json",
        _jobs,
        '{"workflow": {"specification": {"files": [{"id": "x", "sizeInBytes": 9}], "tasks": [\n'
        '{"id": "a", "outputFiles": ["x"]},\n'
        '{"id": "b", "parents": ["a"], "inputFiles": ["x"]}]},\n'
        '"execution": {"tasks": [{"id": "a", "runtimeInSeconds": 0},\n'
        '{"id": "b", "runtimeInSeconds": 7, "coreCount": 1.5}]}}}\n',
    ),
    Reader(
        "faults.json",
        read_failure_log,
        '[\n{"node_id": "a", "event_time": 1.5, "event_type": "fault_start"},\n'
        '{"node_id": "a", "event_time": 2, "event_type": "fault_end"}\n]\n',
    ),
]
READERS = [*TABLES, SWF, SINFO, SLURM_CONF, *DOCUMENTS]
