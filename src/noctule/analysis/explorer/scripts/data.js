// Unpacks what `packing.py` wrote, and derives the columns that would only repeat it.

import { outagesOf } from "#room";

/** @typedef {{packed: number, length: number, whole: boolean, base: string | null}} Column */

/** @param {string} text @returns {Promise<Data>} */
export async function load(text) {
  const binary = atob(text);
  const zipped = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) zipped[at] = binary.charCodeAt(at);
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(0);
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  unpackWithin(data, bytes.subarray(end + 1));
  for (const run of data.runs) derive(run, data.keys);
  return data;
}

/** @param {any} holder @param {Uint8Array} bytes */
function unpackWithin(holder, bytes) {
  for (const [name, value] of Object.entries(holder)) {
    if (typeof value?.packed === "number") holder[name] = unpack(value, bytes, holder);
    else if (value && typeof value === "object" && typeof value[0] !== "string") {
      unpackWithin(value, bytes);
    }
  }
}

/** @param {Column} column @param {Uint8Array} bytes @param {Record<string, Numbers>} siblings */
function unpack({ packed, length, whole, base }, bytes, siblings) {
  if (!whole) {
    const plain = new Uint8Array(8 * length);
    for (let plane = 0, from = packed; plane < 8; plane++) {
      for (let to = plane; to < plain.length; to += 8) plain[to] = bytes[from++];
    }
    return new Float64Array(plain.buffer);
  }
  // One type of array for all keeps the drawing loops fast.
  const values = new Float64Array(length);
  for (let at = 0, from = packed; at < length; at++, from++) {
    const low = bytes[from] | (bytes[from + length] << 8);
    const folded = low | (bytes[from + 2 * length] << 16) | (bytes[from + 3 * length] << 24);
    values[at] = (folded >>> 1) ^ -(folded & 1);
  }
  if (base === "previous") for (let at = 1; at < length; at++) values[at] += values[at - 1];
  else if (base) {
    const other = siblings[base];
    for (let at = 0; at < length; at++) values[at] += other[at];
  }
  return values;
}

/** @param {Run} run @param {number} keys */
function derive(run, keys) {
  const { jobs, attempts } = run;
  const { job, start, end } = attempts;
  const count = jobs.submit.length;
  const since = new Float64Array(job.length);
  const queued = new Float64Array(job.length).fill(1);
  const listed = /** @type {(Words & {column: string})[]} */ (Object.values(jobs.words));
  jobs.words = Object.fromEntries(listed.map((words) => [words.column, words]));
  jobs.first = new Int32Array(count + 1);
  jobs.wait = new Float64Array(count).fill(Number.NaN);
  for (let at = 0; at < job.length; at++) {
    const submit = jobs.submit[job[at]];
    if (attempts.sinceSubmission) {
      start[at] += submit;
      end[at] += submit;
    }
    const isLater = jobs.first[job[at] + 1]++ > 0;
    since[at] = isLater ? end[at - 1] : submit;
    // A suspension or a resize is no wait.
    if (isLater && wordAt(attempts.state, at - 1) === "CONTINUED") queued[at] = 0;
    else jobs.wait[job[at]] = start[at] - submit;
  }
  run.waits = { start: since, end: start, amount: queued };
  run.rowOfKey = new Int32Array(keys).fill(-1);
  for (let row = 0; row < count; row++) {
    jobs.first[row + 1] += jobs.first[row];
    run.rowOfKey[jobs.key[row]] = row;
  }
  placePieces(run.sets);
  const outages = outagesOf(run);
  const [from, to, amount] = [0, 1, 2].map((at) => Float64Array.from(outages, (each) => each[at]));
  run.outages = { start: from, end: to, amount };
}

/** @param {Sets} sets */
function placePieces(sets) {
  const { count, gap, height, lanes } = sets;
  const first = new Int32Array(count.length + 1);
  const low = new Float64Array(gap.length);
  const high = new Float64Array(gap.length);
  for (let set = 0, piece = 0; set < count.length; set++) {
    first[set + 1] = first[set] + count[set];
    for (let edge = 0; piece < first[set + 1]; piece++) {
      edge += gap[piece];
      low[piece] = edge / lanes;
      edge += height[piece];
      high[piece] = edge / lanes;
    }
  }
  Object.assign(sets, { first, low, high });
}

/** @param {Run} run @param {number} job */
export const nameOf = (run, job) => String(run.jobs.name[job]);

/** @param {Words | undefined} words @param {number} at */
export const wordAt = (words, at) => words?.values[words.index[at]] ?? "";

/** The row of the job of this name, or -1. @param {Run} run @param {string} name */
export function findJob({ jobs }, name) {
  if (Array.isArray(jobs.name)) return jobs.name.indexOf(name);
  return String(Number(name)) === name ? jobs.name.indexOf(Number(name)) : -1;
}

/** The same job's row in another run, or -1. @param {Run} run @param {number} job @param {Run} other */
export const twinOf = (run, job, other) => other.rowOfKey[run.jobs.key[job]];

/** @param {Run} run @param {number} job */
export function attemptsOf({ jobs }, job) {
  return Array.from(
    { length: jobs.first[job + 1] - jobs.first[job] },
    (_, n) => jobs.first[job] + n,
  );
}

/** The jobs that this one follows in a workflow. @param {Run} run @param {number} job */
export function parentsOf(run, job) {
  const workload = nameOf(run, job).match(/^.*!/)?.[0] ?? "";
  const names = wordAt(run.jobs.words.after, job).split(" ").filter(Boolean);
  const rows = names.map((name) => Math.max(findJob(run, workload + name), findJob(run, name)));
  return rows.filter((row) => row >= 0);
}
