<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- The older tags, three levels of zones, two kinds of cluster, and routes that differ by direction. -->
<platform version="4.1">
  <AS id="world" routing="Full">
    <AS id="site" routing="Floyd">
      <cluster id="thin" prefix="t" suffix=".site" radical="9-10,2" speed="1Gf" bw="100MBps"
               lat="1ms" bb_bw="70MBps" bb_lat="2ms"/>
      <cluster id="fat" prefix="f" suffix="" radical="0-1" speed="4Gf" core="4" bw="1GBps"
               lat="50us" sharing_policy="SHARED" limiter_link="300MBps" router_id="fat-gate"/>
      <AS id="hall" routing="Full"><router id="door"/></AS>
      <link id="thin-up" bandwidth="90MBps" latency="3ms"/>
      <link id="fat-up" bandwidth="200MBps" latency="4ms" sharing_policy="SPLITDUPLEX"/>
      <ASroute src="thin" dst="hall" gw_src="tthin_router.site" gw_dst="door">
        <link_ctn id="thin-up"/>
      </ASroute>
      <ASroute src="fat" dst="hall" gw_src="fat-gate" gw_dst="door">
        <link_ctn id="fat-up" direction="UP"/>
      </ASroute>
    </AS>
    <AS id="office" routing="Full">
      <host id="master_host" speed="1Gf"/>
      <host id="desk" speed="500Mf"/>
      <link id="cable" bandwidth="1Gbps" latency="5ms"/>
      <route src="desk" dst="master_host"><link_ctn id="cable"/></route>
    </AS>
    <link id="upload" bandwidth="10MBps" latency="7ms"/>
    <link id="download" bandwidth="40MBps" latency="11ms" sharing_policy="FATPIPE"/>
    <ASroute src="office" dst="site" gw_src="master_host" gw_dst="door" symmetrical="NO">
      <link_ctn id="upload"/>
    </ASroute>
    <ASroute src="site" dst="office" gw_src="door" gw_dst="master_host" symmetrical="NO">
      <link_ctn id="download"/>
    </ASroute>
  </AS>
</platform>
