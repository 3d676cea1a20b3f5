<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="whole-machine" routing="Full">
    <cluster id="nodes-0" prefix="node-" suffix="" radical="100-163"
             speed="1Gf, 0.9Gf, 0.8Gf, 0.7Gf, 0.6Gf, 0.5Gf, 1e-09f, 0.1639344262295082f, 0.006599788806758183f" core="1"
             bw="1GBps" lat="0s" router_id="nodes-0-router">
      <prop id="wattage_per_state" value="95:95:190.738, 95:95:172.54778, 95:95:156.27232, 95:95:141.91162, 95:95:129.46568, 95:95:118.9345, 9.75:9.75:9.75, 100.997:100.997:100.997, 125.174:125.174:125.174"/>
      <prop id="wattage_off" value="9.75"/>
      <prop id="sleep_pstates" value="6:7:8"/>
    </cluster>
    <zone id="master-zone" routing="Full">
      <host id="master_host" speed="1Gf">
        <prop id="wattage_per_state" value="0:0:0"/>
      </host>
    </zone>
    <zone id="pfs-store-zone" routing="Full">
      <host id="pfs" speed="0Gf">
        <prop id="role" value="storage"/>
        <prop id="wattage_per_state" value="0:0:0"/>
      </host>
    </zone>
    <link id="fabric" bandwidth="1EBps" latency="0s" sharing_policy="FATPIPE"/>
    <link id="pfs-link" bandwidth="2GBps" latency="0s"/>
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
