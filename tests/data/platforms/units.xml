<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Full routes, a different unit on each link, and names whose order as text surprises. -->
<platform version="4.1">
  <zone id="all" routing="Full">
    <host id="master_host" speed="1f"/>
    <host id="n10" speed="2.5E9f"/>
    <host id="n9" speed="3e6kf"/>
    <host id="Z3" speed="400Mf"/>
    <host id="n1" speed="1.5Gf"/>
    <host id="a_b" speed="0.002Tf"/>
    <host id="A-b" speed="7e-7Pf"/>
    <host id="words" speed="3gigaflops"/>
    <link id="l0" bandwidth="1e8Bps" latency="1e9ps"/>
    <link id="l1" bandwidth="2e5kBps" latency="2e6ns"/>
    <link id="l2" bandwidth="30MBps" latency="300us"/>
    <link id="l3" bandwidth="0.4GBps" latency="4ms"/>
    <link id="l4" bandwidth="5e-5TBps" latency="0.05s"/>
    <link id="l5" bandwidth="6e4KiBps" latency="0.001m"/>
    <link id="l6" bandwidth="70MiBps" latency="1e-5h"/>
    <link id="l7" bandwidth="0.08GiBps" latency="1e-6d"/>
    <link id="l8" bandwidth="9e8bps" latency="1e-7w"/>
    <link id="l9" bandwidth="1e5kbps" latency="0"/>
    <link id="l10" bandwidth="110Mbps" latency="0s"/>
    <link id="l11" bandwidth="1.2Gbps" latency="1ms"/>
    <link id="l12" bandwidth="13e4Kibps" latency="2ms"/>
    <link id="l13" bandwidth="140Mibps" latency="3ms"/>
    <link id="l14" bandwidth="1.5Gibps" latency="4ms"/>
    <route src="n10" dst="n9"><link_ctn id="l0"/></route>
    <route src="n10" dst="Z3"><link_ctn id="l1"/></route>
    <route src="n10" dst="n1"><link_ctn id="l2"/></route>
    <route src="n10" dst="a_b"><link_ctn id="l3"/></route>
    <route src="n10" dst="A-b"><link_ctn id="l4"/></route>
    <route src="n9" dst="Z3"><link_ctn id="l5"/></route>
    <route src="n9" dst="n1"><link_ctn id="l6"/></route>
    <route src="n9" dst="a_b"><link_ctn id="l7"/></route>
    <route src="n9" dst="A-b"><link_ctn id="l8"/></route>
    <route src="Z3" dst="n1"><link_ctn id="l9"/></route>
    <route src="Z3" dst="a_b"><link_ctn id="l10"/></route>
    <route src="Z3" dst="A-b"><link_ctn id="l11"/></route>
    <route src="n1" dst="a_b"><link_ctn id="l12"/></route>
    <route src="n1" dst="A-b"><link_ctn id="l13"/></route>
    <route src="a_b" dst="A-b"><link_ctn id="l14"/></route>
  </zone>
</platform>
