// What `data.py` packs, and what the modules pass to one another. Times are seconds.

declare const d3: typeof import("d3-scale") &
  typeof import("d3-selection") &
  typeof import("d3-zoom");

type Numbers = Float64Array | Int32Array;
type Range2 = [number, number];

/** A column of text: row `at` reads `values[index[at]]`. */
interface Words {
  values: string[];
  index: Numbers;
}

/** Stretches of time, each with an amount. */
interface Stretches {
  start: Numbers;
  end: Numbers;
  amount: ArrayLike<number>;
}

/** Things that hold nodes for a time. `set` is an index into the run's `sets`. */
interface Layer {
  start: Numbers;
  end: Numbers;
  set: Numbers;
}

interface Attempts extends Layer {
  job: Numbers;
  size: Numbers;
  /** The nodes' worth that it uses: less than `size` on shared nodes. */
  used: Numbers;
  state: Words;
  reason: Words;
  sinceSubmission: boolean;
}

/** Spans of one kind, or best-effort tasks. */
interface Marks extends Layer {
  kind: string;
}

/** Set `s` has the pieces from `first[s]` up to `first[s + 1]`, each from `low` to `high` nodes. */
interface Sets {
  count: Numbers;
  gap: Numbers;
  height: Numbers;
  lanes: number;
  first: Int32Array;
  low: Float64Array;
  high: Float64Array;
}

interface Jobs {
  name: Numbers | string[];
  /** Equal for the same job in different runs. */
  key: Numbers;
  submit: Numbers;
  size: Numbers;
  limit: Numbers;
  /** The seconds of its run time that came before its last attempt. */
  earlier: Numbers;
  words: Record<string, Words>;
  numbers: { label: string; unit: string; values: Numbers }[];
  /** Job `j` has the attempts from `first[j]` up to `first[j + 1]`. */
  first: Int32Array;
  /** To the start of the last attempt, or NaN. */
  wait: Float64Array;
}

interface Series extends Stretches {
  name: string;
  style: "sum" | "level" | "limit" | "events";
  /** Which stretches count; all, without it. */
  counts?: (at: number) => boolean;
}

interface Track {
  label: string;
  unit: string;
  series: Series[];
  until: number | null;
}

/** Capacities and amounts are the cores, memory and GPUs of each kind of node and of each job. */
interface Sharing {
  kindOfNode: Numbers;
  capacities: Numbers;
  amounts: Numbers;
  /** Lists of the kinds on which jobs may run. */
  allowed: number[][];
  allowedOfJob: Numbers;
}

interface Run {
  name: string;
  nodes: number;
  /** Empty unless the run has shared or unequal nodes. */
  nodeNames: string[];
  span: Range2;
  tau: number;
  jobs: Jobs;
  attempts: Attempts;
  /** The wait before each attempt. */
  waits: Stretches;
  /** By job, when a scheduler kept it out of the queue. */
  holds: Record<number, Range2[]>;
  marks: Marks[];
  sets: Sets;
  /** The nodes in use, where jobs share them with no stated amounts. */
  busy: Stretches | null;
  sharing: Sharing | null;
  pools: { size: number; needs: Numbers }[];
  outages: Stretches;
  tracks: Track[];
  rowOfKey: Int32Array;
}

interface Data {
  runs: Run[];
  span: Range2;
  nodes: number;
  keys: number;
  /** From each time on, what to add to a time to get the log's clock. Empty without dates. */
  clock: Range2[];
  causes: Record<string, string>;
}

interface Pick2 {
  run: number;
  job: number;
}

/** All that the URL's fragment keeps. */
interface View {
  time: Range2;
  nodes: Range2;
  color: string;
  /** A colouring -> the only classes to show. */
  only: Map<string, Set<string>>;
  /** Kinds of marks that are not drawn. */
  hidden: Set<string>;
  picked: Pick2 | null;
}

interface Coloring {
  title: string;
  labels: string[];
  colors: string[];
  classOf(run: Run): (job: number) => number;
}

/** For one run: 1 for each job that passes the filters, and each attempt's colour as 0xRRGGBB. */
interface Paint {
  isFiltered: boolean;
  shown: Uint8Array;
  colors: Int32Array;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface Theme {
  ink: string;
  faint: string;
  rule: string;
  paper: string;
  muted: string;
}

interface Other {
  job: number;
  nodeSeconds: number;
}

interface Verdict {
  stretches: Record<string, Range2[]>;
  earlierAttempts: number;
  ahead: number;
  overtakenBy: Other[];
  overtakenByPeers: Other[];
  inTheWay: Other[];
  startedAfter: number[];
}

/** What is drawn now. */
interface Scene {
  data: Data;
  view: View;
  theme: Theme;
  paints: Paint[];
  verdict: Verdict | null;
}

interface Actions {
  change(part: Partial<View>): void;
  jump(pick: Pick2): void;
}
