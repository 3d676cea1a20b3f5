import re

import pytest

from noctule import InputError
from noctule.formats.machine_files import read_machine
from noctule.formats.node_lists import expand
from noctule.formats.slurm_conf import read_slurm_conf

CONF = """\
ClusterName=site  # a comment
SelectTypeParameters = CR_Core_Memory
MailProg=/bin/mail -s x
nodename=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1000
NodeName=n[10,2] Feature=ib,old Weight=5
NodeName=DEFAULT RealMemory=2000
NodeName=g1 CPUs=8 Gres=gpu:a100:2,mps:100 \\
    Features="ib"
NodeName=spare
NodeName=later State=FUTURE
NodeSet=fast Feature=ib
Include /etc/slurm/%c.parts
"""
PARTS = """\
PartitionName=DEFAULT MaxTime=1-0
PartitionName=all Nodes=fast,later Default=YES
PartitionName=gpu Nodes=g1 MaxTime=60 OverSubscribe=EXCLUSIVE
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "site.parts").write_text(PARTS)
        (tmp_path / "machine").write_text(text)
        return read_machine(tmp_path / "machine")

    return read


def nodes_of(platform):
    return [(host.name, host.cores, dict(host.properties)) for host in platform.hosts]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("c[1-3,7],g2", "c1 c2 c3 c7 g2"),
        ("n[08-10]", "n08 n09 n10"),
        ("n[9-10]-ib", "n9-ib n10-ib"),
        ("r[1-2]n[1,4]", "r1n1 r1n4 r2n1 r2n4"),
        ("a b,c", "a b c"),
        ("", ""),
    ],
)
def test_node_lists_expand(text, names):
    assert expand(text) == names.split()


@pytest.mark.parametrize("text", ["c[1-3", "c1]", "c[3-1]", "c[]", "c[a-b]", "c[[1]]", "c[1,]"])
def test_malformed_node_lists_are_refused(text):
    with pytest.raises(ValueError, match="malformed"):
        expand(text)


@pytest.mark.parametrize("text", ["c[1-999999999999]", "a[1-9999]b[1-9999]c[1-9999]"])
def test_a_huge_list_is_refused_before_it_is_expanded(text):
    with pytest.raises(ValueError, match="past the limit"):
        expand(text)


def test_slurm_conf_gives_nodes_in_its_own_order(read):
    platform = read(CONF)
    plain = {"memory": "1000MiB", "features": "ib,old", "partition": "all", "weight": "5"}
    gpu = {"memory": "2000MiB", "gpus": "2", "gpu_type": "a100", "features": "ib"}
    assert nodes_of(platform) == [
        ("n10", 16, plain),
        ("n2", 16, plain),
        ("g1", 8, gpu | {"partition": "all,gpu"}),
    ]
    assert (platform.default_partition, platform.exclusive_partitions) == ("all", {"gpu"})
    assert ["spare" in platform.warnings[0], "later" in platform.warnings[1]] == [True, True]


def test_slurm_conf_keeps_options_and_the_values_of_partitions(read):
    conf = read_slurm_conf(read(CONF).name)
    assert conf.options["selecttypeparameters"] == "CR_Core_Memory"
    assert [values["maxtime"] for values in conf.partitions.values()] == ["1-0", "60"]


def test_memory_is_no_limit_where_slurm_does_not_count_it(read):
    assert "memory" not in read(CONF.replace("CR_Core_Memory", "CR_Core")).hosts[0].properties


def test_sinfo_joins_the_rows_of_a_node(read):
    platform = read(
        "Tue Mar  4 10:00:00 2025\n"
        "NODELIST NODES PARTITION   STATE CPUS S:C:T MEMORY WEIGHT AVAIL_FE REASON\n"
        "c[2,1]       2    batch*    idle   16 2:8:1  64000      1   (null) none\n"
        "c1           1    urgent drained   16 2:8:1  64000      1   (null) Not responding\n"
    )
    facts = {"memory": "64000MiB", "weight": "1"}
    assert nodes_of(platform) == [
        ("c2", 16, facts | {"partition": "batch"}),
        ("c1", 16, facts | {"partition": "batch,urgent"}),
    ]
    assert platform.default_partition == "batch"
    assert "(c1)" in platform.warnings[-1]


def test_a_missing_memory_is_said(read):
    assert "(b)" in read("name,cores,memory\na,4,8G\nb,4,").warnings[0]


def test_a_table_may_count_its_nodes(read):
    platform = read("Our cluster\n\nCount;Cores;Memory (GiB);GPUs;GPU type\n2;8;1,5;0;\n1;4;2;2;T4")
    assert [node[1:] for node in nodes_of(platform)] == [
        *[(8, {"memory": "1536MiB"})] * 2,
        (4, {"memory": "2048MiB", "gpus": "2", "gpu_type": "T4"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nNodeName=c[1-", "line 2: the node list 'c[1-' is malformed"),
        ("NodeName=c[1-99999999]", "line 1: the node list 'c[1-99999999]' expands past"),
        ("NodeName=a\nNodeName=a", "line 2: the node a is also defined"),
        ("NodeName=a\nPartitionName=p Nodes=b", "line 2: no NodeName or NodeSet line defines b"),
        ("NodeName=a CPUs=many", "line 1: cpus is 'many'"),
        ("NodeName=a, b CPUs=2", "line 1: 'b CPUs=2' is no Key=value"),
        ("NodeName=a Gres=gpu:a:b:c", "line 1: the GRES"),
        ("Include machine", "line 1: the includes lead back"),
        ("Include nodes.conf", "line 1: nodes.conf is not found"),
        ("NodeName=a CoresPerSocket=8\n  CPUAlloc=0 CPUTot=16", "line 2: this is scontrol's"),
        ("sockets,cores\n2,8", "call it `cores per socket` or `cpus`"),
        ("NODELIST|CPUS|MEMORY\nc1|16|64.000", "line 2: MEMORY '64.000' is no plain number"),
        ("ClusterName=x", "has no NodeName line"),
        ("node,cores\nc[1,4", "line 2"),
        ("node,cores,memory\nc1,4,64", "line 2: memory '64' is no amount with a unit"),
        ("count,cores\n99999999,4", "line 2: past the limit"),
        ("NODELIST|CPUS\nc[1-2]|16+", "line 2: CPUS '16+' stands for unequal nodes"),
        ("NODELIST|CPUS\nc1|16\nc1|8", "line 3: NODELIST 'c1' gives c1 other resources"),
        ("PARTITION AVAIL NODES STATE NODELIST\nb* up 2 idle c[1-2]", "sinfo -N -o"),
    ],
)
def test_bad_descriptions_name_their_place(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


def test_sinfo_and_slurm_conf_agree_on_real_clusters(public_data):
    folders = sorted(public_data.parent.glob("slurm/0*"))
    for folder in folders:
        conf, sinfo = (read_machine(folder / name) for name in ("slurm.conf", "sinfo.txt"))
        assert conf.default_partition == sinfo.default_partition
        for one, other in zip(nodes_of(conf), nodes_of(sinfo), strict=True):
            for _, _, facts in one, other:
                facts["partition"] = set(facts["partition"].split(","))
            assert one == other
    assert len(folders) == 7


@pytest.mark.parametrize(
    ("name", "nodes", "gpus"),
    [("ub_slurm.conf", 217, 20), ("alibaba_2023_nodes.csv.gz", 1523, 6212)],
)
def test_public_machines_have_their_published_sizes(public_data, name, nodes, gpus):
    platform = read_machine(public_data / "clusters" / name)
    assert platform.size == nodes
    assert sum(int(host.properties.get("gpus", 0)) for host in platform.hosts) == gpus
