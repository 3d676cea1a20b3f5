// When a job lacked room, where a count of nodes says too little: outages, shared nodes and pools.

/** Of a node's capacity: sums of fractions are not exact. */
const SLACK = 1e-6;

/** @typedef {{start: number, end: number, nodes: number[], amounts: number[] | null}} Holding */

/** @param {Sets} sets @param {number} set */
export function nodesIn({ first, low, high }, set) {
  /** @type {number[]} */
  const nodes = [];
  for (let piece = first[set]; piece < first[set + 1]; piece++) {
    const from = Math.max(Math.floor(low[piece]), (nodes.at(-1) ?? -1) + 1);
    for (let node = from; node < high[piece]; node++) nodes.push(node);
  }
  return nodes;
}

/** @param {Numbers} triples @param {number} at */
const triple = (triples, at) => [...triples.subarray(3 * at, 3 * at + 3)];

/** The cores, memory and GPUs that it holds on each node; null for whole nodes. @param {Sharing} sharing @param {number} job */
const amountsOf = ({ amounts }, job) =>
  Number.isNaN(amounts[3 * job]) ? null : triple(amounts, job);

/** @param {Run} run @returns {Holding[]} */
function downtime({ marks, sets }) {
  const down = marks.find(({ kind }) => kind === "down");
  if (!down) return [];
  return Array.from(down.start, (start, at) => ({
    start,
    end: down.end[at],
    nodes: nodesIn(sets, down.set[at]),
    amounts: null,
  }));
}

/**
 * The stretches, one for each node, in which what it held left no room for `need`.
 * @param {Holding[]} holdings @param {number[] | null} need @param {(node: number) => number[]} capacityOf
 */
function withoutRoom(holdings, need, capacityOf) {
  /** @type {Map<number, [time: number, sign: number, amounts: number[] | null][]>} */
  const changes = new Map();
  for (const { start, end, nodes, amounts } of holdings) {
    for (const node of nodes) {
      if (!changes.has(node)) changes.set(node, []);
      changes.get(node)?.push([start, 1, amounts], [end, -1, amounts]);
    }
  }
  const stretches = [];
  for (const [node, own] of changes) {
    let [free, since, held, whole] = [capacityOf(node), 0, 0, 0];
    for (const [time, sign, amounts] of own.sort((one, other) => one[0] - other[0] || 0)) {
      if (held && since < time && (whole || !need || !hasRoom(free, need)))
        stretches.push([since, time, 1]);
      since = time;
      held += sign;
      if (amounts) free = free.map((left, at) => left - sign * amounts[at]);
      else whole += sign;
    }
  }
  return stretches;
}

/** @param {number[]} free @param {number[]} need */
const hasRoom = ([cores, memory, gpus], need) =>
  cores > SLACK &&
  need[0] <= cores + SLACK &&
  need[1] <= memory + SLACK * need[1] &&
  need[2] <= gpus + SLACK;

/** A node that is down for two reasons at once counts once. @param {Run} run */
export const outagesOf = (run) => withoutRoom(downtime(run), null, () => []);

/**
 * The nodes that the job may use, how many of them other jobs and outages took from it over
 * time, and the nodes' worth of them that each of these attempts held.
 * @param {Run} run @param {number} job @param {number[]} others Attempts.
 */
export function roomOf(run, job, others) {
  const { attempts, sharing, sets } = run;
  const { start, end, size } = attempts;
  if (!sharing) {
    const held = others.map((at) => [start[at], end[at], size[at]]);
    const down = Array.from(run.outages.start, (from, at) => [from, run.outages.end[at], 1]);
    return { nodes: run.nodes, held, down, widths: new Map(others.map((at) => [at, size[at]])) };
  }
  const kinds = new Set(sharing.allowed[sharing.allowedOfJob[job]]);
  const isAllowed = (/** @type {number} */ node) => kinds.has(sharing.kindOfNode[node]);
  const capacityOf = (/** @type {number} */ node) =>
    triple(sharing.capacities, sharing.kindOfNode[node]);
  /** @type {Map<number, number>} */
  const widths = new Map();
  const holdings = others.map((at) => {
    const nodes = nodesIn(sets, attempts.set[at]).filter(isAllowed);
    const amounts = amountsOf(sharing, attempts.job[at]);
    const dominant = (/** @type {number} */ node) =>
      amounts
        ? Math.max(...capacityOf(node).map((has, which) => (has ? amounts[which] / has : 0)))
        : 1;
    if (nodes.length)
      widths.set(
        at,
        nodes.reduce((sum, node) => sum + dominant(node), 0),
      );
    return { start: start[at], end: end[at], nodes, amounts };
  });
  const need = amountsOf(sharing, job);
  const held = withoutRoom(holdings, need, capacityOf);
  const out = downtime(run).map((each) => ({ ...each, nodes: each.nodes.filter(isAllowed) }));
  const both = withoutRoom([...holdings, ...out], need, capacityOf);
  const down = [...both, ...held.map(([from, to]) => [from, to, -1])];
  return { nodes: sharing.kindOfNode.filter((kind) => kinds.has(kind)).length, held, down, widths };
}

/** When these attempts held too much of a pool for the job. @param {Run} run @param {number} job @param {number[]} others */
export function poolShortages({ pools, attempts }, job, others) {
  const stretches = [];
  for (const { size, needs } of pools.filter((pool) => pool.needs[job])) {
    const changes = others.flatMap((at) => [
      [attempts.start[at], needs[attempts.job[at]]],
      [attempts.end[at], -needs[attempts.job[at]]],
    ]);
    let [held, since] = [0, 0];
    for (const [time, change] of changes.sort((one, other) => one[0] - other[0])) {
      if (held > size * (1 + 1e-9) - needs[job] && since < time) stretches.push([since, time]);
      [held, since] = [held + change, time];
    }
  }
  return stretches;
}
