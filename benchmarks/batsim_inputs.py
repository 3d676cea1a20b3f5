"""The KTH log from a Batsim workload and a platform file, beside the same run from SWF."""

from common import cost, figure, kth, noctule_run, python, race, scratch

WRITE = """
from noctule.formats.batsim_workload import write_batsim_workload
from noctule.formats.swf import read_swf
write_batsim_workload(read_swf({!r}), {!r})
"""

with scratch() as folder:
    workload, platform, large = folder / "kth.json", folder / "100.xml", folder / "large.xml"
    cost(python(WRITE.format(str(kth()), str(workload))))
    cost(["noctule", "platform", "generate", "--nodes", 100, "--out", platform])
    cost(["noctule", "platform", "generate", "--nodes", 160_000, "--out", large])
    best = race(
        {
            "from SWF": noctule_run(kth(), folder / "out"),
            "from Batsim's files": noctule_run(workload, folder / "out", "--platform", platform),
            "describe 160,000 nodes": ["noctule", "platform", "describe", large],
        },
        unit=False,
    )
ratio = best["from Batsim's files"].seconds / best["from SWF"].seconds
figure("KTH from Batsim's files, in runs from SWF", ratio)
