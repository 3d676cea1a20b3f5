import json

import pytest

SAMPLES = {
    "plain": "--nodes 32 --stores=",
    "mixed-speed": "--nodes 24@1Gf,8@2Gf",
    "pfs": "--nodes 32 --stores pfs,buffer --node-bandwidth 1GBps --pfs-bandwidth 8GBps",
    "energy": "--nodes 32 --energy",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_are_what_generate_writes(cli, root, name):
    printed = cli("platform", "generate", *SAMPLES[name].split()).stdout
    assert printed == (root / f"platforms/{name}.xml").read_text()


def test_describe_gives_back_what_was_generated(cli):
    flags = "--nodes 3@1Gf,9@2.5Gf --cores 2 --watts 5,50,150 --switch-on 2m,80"
    flags += " --node-bandwidth 8Gbps --pfs-bandwidth 20GB/s --out p.xml"
    cli("platform", "generate", *flags.split())
    facts = json.loads(cli("platform", "describe", "p.xml", "--json").stdout)
    assert (facts["compute_nodes"], facts["cores"], facts["flops"]) == (12, 24, 51e9)
    groups = [(group["ids"], group["speed"], group["busy_watts"]) for group in facts["groups"]]
    assert groups == [("0-2", 1e9, 150), ("3-11", 2.5e9, 150)]
    (store,) = facts["stores"]
    assert (store["id"], store["write_bandwidth"], store["node_write_bandwidth"]) == (12, 12e9, 1e9)
    assert "2.5 Gflop/s" in cli("platform", "describe", "p.xml").stdout
    assert "--overwrite" in cli("platform", "generate", *flags.split(), status=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--nodes 1,000", "'000' is not a number of nodes"),
        ("--nodes 4@2", "has no unit"),
        ("--nodes 99999999999", "from 1 to 1,000,000 nodes"),
        ("--nodes 4 --watts 95,190", "give 3 values"),
        ("--nodes 4 --pfs-bandwidth fast", "--pfs-bandwidth: 'fast'"),
    ],
)
def test_bad_flags_write_nothing(cli, tmp_path, flags, message):
    assert message in cli("platform", "generate", *flags.split(), "-o", "p.xml", status=2).stderr
    assert not list(tmp_path.iterdir())
