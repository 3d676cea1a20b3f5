"""Random platforms and workloads, with a scheduler whose decisions are fixed in advance.

Each job starts when it is submitted, on hosts that it may share, so the outcome depends on the
physics alone and not on how a simulator groups its events into messages.
"""

import json
from itertools import combinations
from random import Random

from .dropin_tools import at_once

WATTS = '<prop id="wattage_per_state" value="90:100:200, 80:85:150, 70:70:110"/>'
LATENCIES = ("0s", "0s", "5us", "20us")


def _speeds(rng):
    top = rng.choice([1, 1.5, 4])
    return f'speed="{top}Gf, {top * 0.7:g}Gf, {top * 400:g}Mf" core="{rng.choice([1, 1, 2, 4])}"'


def _bandwidth(rng):
    return rng.choice(["80MBps", "125MBps", "2Gbps", "0.4GiBps", "1GBps"])


def _link(rng, name, latencies=LATENCIES):
    """The link's XML, and how a route names it."""
    policy = rng.choice(["SHARED", "SHARED", "FATPIPE", "SPLITDUPLEX"])
    direction = f' direction="{rng.choice(["UP", "DOWN"])}"' if policy == "SPLITDUPLEX" else ""
    facts = f'bandwidth="{_bandwidth(rng)}" latency="{rng.choice(latencies)}"'
    return (
        f'<link id="{name}" {facts} sharing_policy="{policy}"/>',
        f'<link_ctn id="{name}"{direction}/>',
    )


def _cluster(rng, name, size):
    facts = f'{_speeds(rng)} bw="{_bandwidth(rng)}" lat="{rng.choice(LATENCIES)}"'
    facts += f' sharing_policy="{rng.choice(["SHARED", "SPLITDUPLEX"])}"'
    if rng.random() < 0.5:
        facts += f' bb_bw="{_bandwidth(rng)}" bb_lat="{rng.choice(LATENCIES)}"'
        facts += f' bb_sharing_policy="{rng.choice(["SHARED", "FATPIPE"])}"'
    if rng.random() < 0.3:
        facts += f' limiter_link="{_bandwidth(rng)}"'
    if rng.random() < 0.4:
        facts += f' loopback_bw="{_bandwidth(rng)}" loopback_lat="{rng.choice(LATENCIES)}"'
    hosts = f'prefix="{name}" suffix="" radical="0-{size - 1}" router_id="{name}gw"'
    return f'<cluster id="{name}" {hosts} {facts}>{WATTS}</cluster>'


def _zone(rng, name, size):
    """A tree of hosts around a router, so that the shortest routes are the only ones."""
    routing = rng.choice(["Full", "Floyd", "Dijkstra"])
    points = [f"{name}gw", *(f"{name}{i}" for i in range(size))]
    links = [_link(rng, f"{name}link{i}") for i in range(size)]
    if routing == "Full":
        routes = [(a, b, rng.sample(links, rng.randint(1, 2))) for a, b in combinations(points, 2)]
    else:
        routes = [(rng.choice(points[: i + 1]), points[i + 1], [links[i]]) for i in range(size)]
    lines = [f'<host id="{host}" {_speeds(rng)}>{WATTS}</host>' for host in points[1:]]
    lines += [f'<router id="{name}gw"/>', *(xml for xml, _ in links)]
    for source, target, crossed in routes:
        lines.append(f'<route src="{source}" dst="{target}">')
        lines += [*(use for _, use in crossed), "</route>"]
    return "\n".join([f'<zone id="{name}" routing="{routing}">', *lines, "</zone>"])


def random_platform(rng):
    """The XML, and the number of compute hosts. Two stores follow them."""
    sizes = {name: rng.randint(2, 6) for name in "abc"[: rng.randint(1, 3)]}
    lines = [rng.choice([_cluster, _cluster, _zone])(rng, *zone) for zone in sizes.items()]
    gateways = {name: f"{name}gw" for name in sizes}
    for host, speed, role in ("s0", 0, "storage"), ("s1", 0, "storage"), ("master_host", 1, ""):
        facts = f'<prop id="role" value="{role}"/>' * bool(role)
        facts += '<prop id="wattage_per_state" value="10:10:10"/>'
        lines.append(f'<zone id="z{host}" routing="Full">')
        lines.append(f'<host id="{host}" speed="{speed}Gf">{facts}</host></zone>')
        gateways[f"z{host}"] = host
    # Long routes bring in the TCP window. Not to the master, whose notes would then queue.
    links = {name: _link(rng, f"wan{name}", (*LATENCIES, "15ms")) for name in gateways}
    lines += [xml for xml, _ in links.values()]
    lines.append('<link id="control" bandwidth="1GBps" latency="0s"/>')
    for a, b in combinations(gateways, 2):
        crossed = '<link_ctn id="control"/>' if b == "zmaster_host" else links[a][1] + links[b][1]
        ends = f'src="{a}" dst="{b}" gw_src="{gateways[a]}" gw_dst="{gateways[b]}"'
        lines.append(f"<zoneRoute {ends}>{crossed}</zoneRoute>")
    head = '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
    lines = [head, '<platform version="4.1"><zone id="world" routing="Full">', *lines]
    return "\n".join([*lines, "</zone></platform>\n"]), sum(sizes.values())


def _profile(rng, profiles, size, *, stores, depth=0):
    def amount(scale):
        return 0 if rng.random() < 0.25 else round(rng.uniform(0.05, 1) * scale)

    kinds = ["delay", "parallel", "parallel_homogeneous", "parallel_homogeneous_total"]
    kinds += ["parallel_homogeneous_pfs"] * 2 * stores + ["data_staging"] * stores
    kind = rng.choice(kinds + ["composed"] * 2 * (depth < 2))
    if kind == "delay":
        fields = {"delay": round(rng.uniform(0.5, 9), 3)}
    elif kind == "parallel":
        fields = {"cpu": [amount(8e9) for _ in range(size)]}
        fields["com"] = [amount(2e8) for _ in range(size**2)]
    elif kind == "parallel_homogeneous_pfs":
        fields = {"bytes_to_read": amount(3e8), "bytes_to_write": amount(3e8)}
        fields["storage"] = rng.choice(["near", "far"])
    elif kind == "data_staging":
        fields = {"nb_bytes": amount(1e9), "from": "far", "to": "near"}
    elif kind == "composed":
        steps = range(rng.randint(1, 3))
        fields = {
            "seq": [_profile(rng, profiles, size, stores=stores, depth=depth + 1) for _ in steps]
        }
        fields["repeat"] = rng.randint(1, 2)
    else:
        fields = {"cpu": amount(8e9), "com": amount(1e8)}
    name = f"p{len(profiles)}"
    profiles[name] = {"type": kind, **fields} | ({"ret": 3} if rng.random() < 0.05 else {})
    return name


def write_case(seed, folder, jobs=25):
    """Write the files. Gives the arguments of Batsim, and a function that makes a scheduler."""
    rng = Random(seed)
    xml, hosts = random_platform(rng)
    profiles, described, orders, timed = {}, [], {}, []
    for number in range(jobs):
        key, submit = f"w0!{number}", round(number * 3 + rng.uniform(0.1, 2.9), 3)
        nodes = sorted(rng.sample(range(hosts), rng.randint(1, min(hosts, 6))))
        order, size = {"job_id": key, "alloc": " ".join(map(str, nodes))}, len(nodes)
        if mapped := rng.random() < 0.2:
            size += rng.randint(0, 2)
            order["mapping"] = {str(i): str(rng.randrange(len(nodes))) for i in range(size)}
        else:
            order["storage_mapping"] = {"near": hosts + rng.randrange(2), "far": hosts + 1}
        profile = _profile(rng, profiles, size, stores=not mapped)
        limit = {"walltime": round(rng.uniform(1, 30), 4)} if rng.random() < 0.4 else {}
        described.append({"id": number, "subtime": submit, "res": size, "profile": profile} | limit)
        orders[key] = order
        if rng.random() < 0.2:
            timed.append((round(submit + rng.uniform(0.1, 9), 5), "KILL_JOB", {"job_ids": [key]}))
        if rng.random() < 0.2:
            change = {"resources": order["alloc"], "state": str(rng.randrange(3))}
            timed.append((round(submit + rng.uniform(0.1, 9), 5), "SET_RESOURCE_STATE", change))
    workload = {"nb_res": hosts, "jobs": described, "profiles": profiles}
    (folder / "platform.xml").write_text(xml)
    (folder / "workload.json").write_text(json.dumps(workload))
    files = ["-p", folder / "platform.xml", "-w", folder / "workload.json"]
    return [*files, "--energy", "--enable-compute-sharing"], lambda: _scheduler(orders, timed)


def _scheduler(orders, timed):
    pending, ended = sorted(timed, reverse=True), set()

    def scheduler(request):
        ended.update(e["data"]["job_id"] for e in request["events"] if e["type"] == "JOB_COMPLETED")
        for event in request["events"]:
            if event["type"] == "SIMULATION_BEGINS":
                yield from (("CALL_ME_LATER", {"timestamp": time}) for time, _, _ in pending)
            elif event["type"] == "JOB_SUBMITTED":
                yield "EXECUTE_JOB", orders[event["data"]["job_id"]]
            elif event["type"] == "REQUESTED_CALL":
                _, kind, data = pending.pop()
                if ended.isdisjoint(data.get("job_ids", ())):
                    yield kind, data

    return at_once(scheduler)
