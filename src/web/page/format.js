// Numbers, amounts and the API's words as people read them.

export const DAY_MS = 86_400_000;

const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const thousandths = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const hundredths = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
// Swedish spells dates as ISO 8601 does.
const localTime = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

/** @param {number} value */
export const number = (value) => decimal.format(value).replace(/^-0$/, "0");

/** @param {number} value */
export const exact = (value) => thousandths.format(value);

/** @param {number} value as exact as `berth usage` prints it */
export const hours = (value) => hundredths.format(value);

/**
 * Cards that are left, rounded down, so that 0.96 of one does not pass for a whole.
 *
 * @param {number} cards
 */
export const room = (cards) => number(Math.floor(Math.round(cards * 1000) / 100) / 10);

/**
 * Cards that are held, rounded up.
 *
 * @param {number} cards
 */
export const taken = (cards) => number(Math.ceil(Math.round(cards * 1000) / 100) / 10);

/** @param {number} milli */
export const cores = (milli) => exact(Math.floor(milli) / 1000);

/**
 * A reading. A half goes to the even number, as in the admin tool.
 *
 * @param {Reading | undefined} value
 */
export function percent(value) {
  if (typeof value !== "number") return "–";
  return `${value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value)}%`;
}

/** @param {Date} date */
export const time = (date) => localTime.format(date);

/**
 * Exact, such as "1 d 12 h".
 *
 * @param {number} seconds
 */
export function duration(seconds) {
  const parts = {
    d: seconds / 86_400,
    h: (seconds / 3600) % 24,
    min: (seconds / 60) % 60,
    s: seconds % 60,
  };
  return Object.entries(parts)
    .flatMap(([unit, count]) => (count >= 1 ? [`${number(Math.floor(count))} ${unit}`] : []))
    .join(" ");
}

/**
 * How far a time is from now, to the minute, or beyond a day to the hour.
 *
 * @param {string} stamp
 * @param {Date} now
 */
export function gap(stamp, now) {
  const ms = Math.abs(Date.parse(stamp) - now.getTime());
  const step = ms < DAY_MS ? 60 : 3600;
  return ms < 60_000 ? "under 1 min" : duration(Math.round(ms / 1000 / step) * step);
}

/**
 * @param {string} stamp
 * @param {Date} now
 */
export const distance = (stamp, now) =>
  new Date(stamp) < now ? `${gap(stamp, now)} ago` : `in ${gap(stamp, now)}`;

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Rounded down, as the admin tool does, so that a card never looks larger than it is.
 *
 * @param {number} mib
 */
export function size(mib) {
  const unit = mib >= 1024 ** 3 ? 3 : mib >= 1024 ** 2 ? 2 : mib >= 1024 ? 1 : 0;
  const tenths = Math.floor((Math.floor(mib) * 10) / 1024 ** unit);
  return `${number(tenths / 10)} ${["MiB", "GiB", "TiB", "PiB"][unit]}`;
}

/**
 * For what is asked for, which must never look smaller than it is.
 *
 * @param {number} mib
 */
export function exactSize(mib) {
  if (mib >= 1024 ** 2 && mib % 2 ** 19 === 0) return `${number(mib / 1024 ** 2)} TiB`;
  return mib >= 1024 && mib % 512 === 0 ? `${number(mib / 1024)} GiB` : `${number(mib)} MiB`;
}

const SHARING = {
  exclusive: "exclusive",
  hami: "by memory (hami)",
  mig: "MIG slices",
  unlimited: "by slots (unlimited)",
  vgpu: "vGPUs",
};

/** @param {Sharing} mode */
export const sharing = (mode) => SHARING[mode];

/**
 * Such as "8× A100, 2× nic".
 *
 * @param {string[]} names
 */
export function tally(names) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].map(([name, count]) => `${count}× ${name}`).join(", ");
}

/**
 * What a holder has of a card, in brackets. Empty for a whole card.
 *
 * @param {Grant} grant
 */
export function share(grant) {
  const parts = [
    grant.mig?.profile,
    grant.vgpu?.profile,
    grant.sharing === "unlimited" && "one slot",
    grant.sharing === "hami" && exactSize(grant.memory_mib),
    grant.sharing === "hami" && grant.cores_percent > 0 && `${grant.cores_percent}% of cores`,
    grant.memory_unverified && "memory unverified",
  ].filter(Boolean);
  return parts.length ? ` (${parts.join(", ")})` : "";
}

/**
 * Such as "2× A100, 1× L4 (8 GiB)". A plan's grants name no model.
 *
 * @param {Grant[]} grants
 */
export const cards = (grants) =>
  tally(grants.map((grant) => (grant.model ?? "card") + share(grant)));
