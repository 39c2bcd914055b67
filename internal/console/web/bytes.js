// A record's bytes are shown as text only if they are UTF-8, and then with nothing hidden.

import {Problem} from './api.js';
import {h} from './dom.js';

/** @typedef {[text: string, kind?: string]} Piece */

/** @param {string} base64 */
export const fromBase64 = base64 => Uint8Array.from(atob(base64), c => c.charCodeAt(0));

/** @param {Uint8Array} bytes */
export const toHex = bytes => Array.from(bytes, byte => byte.toString(16).padStart(2, '0')).join(' ');

/**
 * Returns undefined unless the bytes are UTF-8. A byte order mark stays.
 * @param {Uint8Array} bytes
 * @param {boolean} clipped whether they may end inside a character
 */
export function toText(bytes, clipped) {
  try {
    return new TextDecoder('utf-8', {fatal: true, ignoreBOM: true}).decode(bytes, {stream: clipped});
  } catch {
    return undefined;
  }
}

/**
 * Small binary numbers are valid UTF-8 too, and read better as hex.
 * @param {string} text
 */
export const looksBinary = text => /[\0-\x08\x0e-\x1a]/.test(text);

/** Characters that a browser would hide, take for a plain space, or use to reorder others. */
const invisible = /((?![ \n\t])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/**
 * @param {string} text
 * @param {string} [kind]
 * @returns {Piece[]}
 */
export function textPieces(text, kind) {
  /** @param {string} c */
  const escape = c => (c === '\r' ? '\\r' : c.replace(/[^]/g, unit => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`));
  return text.split(invisible).map((part, i) => (i % 2 ? [escape(part), 'escape'] : [part, kind]));
}

/**
 * Keeps text to one line, with its line breaks and tabs as escapes.
 * @param {Piece[]} pieces
 * @returns {Piece[]}
 */
export const onOneLine = pieces => pieces.flatMap(([text, kind]) =>
  text.split(/([\n\t])/).map((part, i) => /** @type {Piece} */ (i % 2 ? [part === '\n' ? '\\n' : '\\t', 'escape'] : [part, kind])));

/**
 * Colours the first pieces, and joins the rest in one node, so that the DOM stays small.
 * @param {Piece[]} pieces
 * @param {number} coloured
 */
export const paint = (pieces, coloured) => [
  ...pieces.slice(0, coloured).map(([text, kind]) => (kind && text ? h('span', {class: kind}, text) : text)),
  pieces.slice(coloured).map(([text]) => text).join(''),
];

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = bytes.subarray(at, at + 16);
    const shown = String.fromCharCode(...row.map(byte => (byte >= 32 && byte < 127 ? byte : 46)));
    lines.push(`${at.toString(16).padStart(8, '0')}  ${toHex(row.subarray(0, 8)).padEnd(23)}  ${toHex(row.subarray(8)).padEnd(23)}  ${shown}`);
  }
  return lines.join('\n');
}

/**
 * Turns what a user typed into base64, or null.
 * @param {string} typed
 * @param {string} form text, json, hex, base64 or null
 * @param {string} name the field's, for an error
 */
export function encode(typed, form, name) {
  if (form === 'null') return null;
  if (form === 'hex') {
    const digits = typed.replace(/\s/g, '');
    if (digits.length % 2 || /[^0-9a-f]/i.test(digits)) throw new Problem(400, `The ${name} is not hex. Give two digits for each byte, such as 00 ff.`);
    return btoa(digits.replace(/../g, pair => String.fromCharCode(parseInt(pair, 16))));
  }
  try {
    if (form === 'base64') return btoa(atob(typed));
    if (form === 'json') JSON.parse(typed);
  } catch (error) {
    throw new Problem(400, form === 'json' ? `The ${name} is not JSON: ${/** @type {Error} */ (error).message}` : `The ${name} is not base64.`);
  }
  return btoa(Array.from(new TextEncoder().encode(typed), byte => String.fromCharCode(byte)).join(''));
}
