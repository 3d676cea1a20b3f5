<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Latency is a distance. -->
<platform version="4.1">
  <zone id="all" routing="Vivaldi">
    <peer id="master_host" speed="1Gf" coordinates="0 0 0" bw_in="1GBps" bw_out="1GBps"/>
    <peer id="east" speed="1Gf" coordinates="30 4 0.5" bw_in="50MBps" bw_out="10MBps"/>
    <peer id="north" speed="2Gf" coordinates="-2 12.5 3" bw_in="200MBps" bw_out="80MBps"/>
    <peer id="near" speed="4Gf" coordinates="-1 11 0.1" bw_in="400MBps" bw_out="900MBps"/>
  </zone>
</platform>
