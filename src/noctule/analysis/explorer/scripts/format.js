// Numbers, durations and dates as people read them.

const PLAIN = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export const number = (value) => (Math.abs(value) >= 100 ? WHOLE : PLAIN).format(value);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds @param {number} [size] The duration that chooses the unit. */
export function duration(seconds, size = Math.abs(seconds)) {
  if (size >= 2 * 86400) return `${number(seconds / 86400)} d`;
  if (size >= 3600) return `${number(seconds / 3600)} h`;
  return size >= 60 ? `${number(seconds / 60)} min` : `${number(seconds)} s`;
}

/** @param {number} value @param {string} unit "s", "share", "" or one that takes an SI prefix. */
export function quantity(value, unit) {
  if (!Number.isFinite(value)) return "–";
  if (unit === "s") return duration(value);
  if (unit === "share") return `${number(100 * value)}%`;
  if (unit === "" || unit === "count") return number(value);
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(value)) / 3), 0), 6);
  return `${number(value / 1000 ** power)} ${" kMGTPE"[power].trim()}${unit}`;
}

/** Seconds since 1970 on the log's clock. @param {Data} data @param {number} time */
export const clockAt = ({ clock }, time) =>
  time + (clock.findLast(([from]) => from <= time) ?? clock[0])[1];

/** As in "3d 04:05:06". @param {number} time */
export function elapsed(time) {
  const milliseconds = Math.round(Math.abs(time) * 1000);
  const days = Math.floor(milliseconds / 864e5);
  const clock = new Date(milliseconds % 864e5).toISOString().slice(11, 23).replace(".000", "");
  return `${time < 0 ? "−" : ""}${days ? `${days}d ` : ""}${clock}`;
}

/** A date if the log has dates, or else the time since its start. @param {Data} data @param {number} time */
export function moment(data, time) {
  if (!data.clock.length) return elapsed(data.span[1] < 600 ? time : Math.round(time));
  return new Date(clockAt(data, time) * 1000).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {string} text @param {number} [most] */
export const cut = (text, most = 40) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
