"""The KTH log from a Batsim workload and a platform file, beside the same run from SWF.

Then large platforms. Describing the dragonfly finds the route of each host to a store, and back.
"""

from common import cost, figure, kth, noctule_run, python, race, scratch

WRITE = """
from noctule.formats.batsim_workload import write_batsim_workload
from noctule.formats.swf import read_swf
write_batsim_workload(read_swf({!r}), {!r})
"""
DRAGONFLY = """<platform version="4.1"><zone id="all" routing="Full">
<cluster id="c" prefix="n" suffix="" radical="0-9999" speed="1Gf" bw="10GBps" lat="1us"
         topology="DRAGONFLY" topo_parameters="10,4;10,3;20,1;5" limiter_link="40GBps"/>
<zone id="rest" routing="Full">
  <host id="master_host" speed="1Gf"/>
  <host id="pfs" speed="0"><prop id="role" value="storage"/></host>
  <router id="door"/>
</zone>
<link id="out" bandwidth="100GBps" latency="0"/>
<zoneRoute src="c" dst="rest" gw_src="n0" gw_dst="door"><link_ctn id="out"/></zoneRoute>
</zone></platform>"""
LOAD = "from noctule.formats.simgrid import read_platform; read_platform({!r})"

with scratch() as folder:
    workload, platform, large = folder / "kth.json", folder / "100.xml", folder / "large.xml"
    cost(python(WRITE.format(str(kth()), str(workload))))
    (dragonfly := folder / "dragonfly.xml").write_text(DRAGONFLY)
    cost(["noctule", "platform", "generate", "--nodes", 100, "--out", platform])
    cost(["noctule", "platform", "generate", "--nodes", 160_000, "--out", large])
    best = race(
        {
            "from SWF": noctule_run(kth(), folder / "out"),
            "from Batsim's files": noctule_run(workload, folder / "out", "--platform", platform),
            "describe 160,000 nodes": ["noctule", "platform", "describe", large],
            "load a dragonfly of 10,000 hosts": python(LOAD.format(str(dragonfly))),
            "describe the dragonfly": ["noctule", "platform", "describe", dragonfly],
        }
    )
ratio = best["from Batsim's files"].seconds / best["from SWF"].seconds
figure("KTH from Batsim's files, in runs from SWF", ratio)
for case, at_most in ("load a dragonfly of 10,000 hosts", 2), ("describe the dragonfly", None):
    figure(f"{case}, in KTH runs", best[case].seconds / best["KTH run"].seconds, at_most=at_most)
