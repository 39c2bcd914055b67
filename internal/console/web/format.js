export const absent = '–';

const grouped = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});

/**
 * Shows every digit, also above 2^53.
 * @param {string | number | bigint} value
 */
export const count = value => (BigInt(value) < 0n ? absent : grouped.format(BigInt(value)));

/**
 * An offset has no commas, so that it can be pasted into a command.
 * @param {string} value
 */
export const offset = value => (value.startsWith('-') ? absent : value);

/**
 * @param {string | number | bigint} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${BigInt(value) === 1n ? '' : 's'}`;

/** @param {number} value */
export const rough = value => short.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));

/** @param {number} value */
export const rate = value => `${rough(value)}/s`;

/** @param {string | number} value */
export function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let [scaled, unit] = [Math.round(Number(value)), 0];
  for (; scaled >= 1000; unit++) scaled /= 1024;
  return scaled < 0 ? absent : `${threeDigits.format(scaled)} ${units[unit]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.round(millis / 1000);
  if (millis < 0) return absent;
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * The browser's local time, as 2026-01-31T09:00:00.000.
 * @param {Date} date
 */
export const localTime = date => new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);

/** @param {number} millis */
export const clock = millis => localTime(new Date(millis)).slice(11, 19);

/**
 * A producer may give any number, and those past the year 9999 are shown as they are.
 * @param {string} millis
 */
export function timestamp(millis) {
  return Number(millis) >= 0 && Number(millis) < 253_402_200_000_000 ? localTime(new Date(Number(millis))).replace('T', ' ') : `${millis} ms`;
}
