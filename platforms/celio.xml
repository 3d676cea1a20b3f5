<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="whole-machine" routing="Full">
    <cluster id="nodes-0" prefix="node-" suffix="" radical="10000-18893"
             speed="1Gf" core="16"
             bw="1.2884901888GBps" lat="0s" router_id="nodes-0-router">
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
    <link id="pfs-link" bandwidth="214.7483648GBps" latency="0s"/>
    <zoneRoute src="nodes-0" dst="pfs-store-zone" gw_src="nodes-0-router" gw_dst="pfs">
      <link_ctn id="pfs-link"/>
    </zoneRoute>
    <zoneRoute src="nodes-0" dst="master-zone" gw_src="nodes-0-router" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
    <zoneRoute src="pfs-store-zone" dst="master-zone" gw_src="pfs" gw_dst="master_host">
      <link_ctn id="fabric"/>
    </zoneRoute>
  </zone>
</platform>
