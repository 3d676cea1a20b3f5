<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="whole-machine" routing="Full">
    <cluster id="nodes-0" prefix="node-" suffix="" radical="100-131"
             speed="1Gf" core="1"
             bw="10GBps" lat="0s" router_id="nodes-0-router">
    </cluster>
    <zone id="master-zone" routing="Full">
      <host id="master_host" speed="1Gf">
      </host>
    </zone>
    <link id="fabric" bandwidth="1EBps" latency="0s" sharing_policy="FATPIPE"/>
    <zoneRoute src="nodes-0" dst="master-zone" gw_src="nodes-0-router" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
  </zone>
</platform>
