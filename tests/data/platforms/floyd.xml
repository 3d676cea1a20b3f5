<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Many pairs have two shortest paths, which differ in bandwidth and latency. -->
<platform version="4.1">
  <zone id="all" routing="Floyd">
    <host id="c" speed="1Gf"/>
    <host id="f" speed="1Gf"/>
    <host id="a" speed="1Gf"/>
    <host id="e" speed="1Gf"/>
    <host id="d" speed="1Gf"/>
    <host id="b" speed="1Gf"/>
    <host id="master_host" speed="1Gf"/>
    <link id="d-a" bandwidth="30MBps" latency="1ms"/>
    <link id="a-b" bandwidth="47MBps" latency="3ms"/>
    <link id="e-b" bandwidth="64MBps" latency="5ms"/>
    <link id="b-c" bandwidth="81MBps" latency="7ms"/>
    <link id="c-d" bandwidth="98MBps" latency="9ms"/>
    <link id="f-e" bandwidth="115MBps" latency="11ms"/>
    <link id="d-f" bandwidth="132MBps" latency="13ms"/>
    <link id="c-master_host" bandwidth="149MBps" latency="15ms"/>
    <route src="d" dst="a"><link_ctn id="d-a"/></route>
    <route src="a" dst="b"><link_ctn id="a-b"/></route>
    <route src="e" dst="b"><link_ctn id="e-b"/></route>
    <route src="b" dst="c"><link_ctn id="b-c"/></route>
    <route src="c" dst="d"><link_ctn id="c-d"/></route>
    <route src="f" dst="e"><link_ctn id="f-e"/></route>
    <route src="d" dst="f"><link_ctn id="d-f"/></route>
    <route src="c" dst="master_host"><link_ctn id="c-master_host"/></route>
  </zone>
</platform>
