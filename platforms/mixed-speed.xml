<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="whole-machine" routing="Full">
    <cluster id="nodes-0" prefix="node-" suffix="" radical="100-123"
             speed="1Gf" core="1"
             bw="10GBps" lat="0s" router_id="nodes-0-router">
    </cluster>
    <cluster id="nodes-1" prefix="node-" suffix="" radical="124-131"
             speed="2Gf" core="1"
             bw="10GBps" lat="0s" router_id="nodes-1-router">
    </cluster>
    <zone id="master-zone" routing="Full">
      <host id="master_host" speed="1Gf">
      </host>
    </zone>
    <zone id="pfs-store-zone" routing="Full">
      <host id="pfs" speed="0Gf">
        <prop id="role" value="storage"/>
      </host>
    </zone>
    <link id="fabric" bandwidth="1EBps" latency="0s" sharing_policy="FATPIPE"/>
    <link id="pfs-link" bandwidth="100GBps" latency="0s"/>
    <zoneRoute src="nodes-0" dst="nodes-1" gw_src="nodes-0-router" gw_dst="nodes-1-router">
      <link_ctn id="fabric"/>
    </zoneRoute>
    <zoneRoute src="nodes-0" dst="pfs-store-zone" gw_src="nodes-0-router" gw_dst="pfs">
      <link_ctn id="pfs-link"/>
    </zoneRoute>
    <zoneRoute src="nodes-1" dst="pfs-store-zone" gw_src="nodes-1-router" gw_dst="pfs">
      <link_ctn id="pfs-link"/>
    </zoneRoute>
    <zoneRoute src="nodes-0" dst="master-zone" gw_src="nodes-0-router" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
    <zoneRoute src="nodes-1" dst="master-zone" gw_src="nodes-1-router" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
    <zoneRoute src="pfs-store-zone" dst="master-zone" gw_src="pfs" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
  </zone>
</platform>
