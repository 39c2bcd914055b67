// JSON is laid out token by token, and never through its values. So numbers keep
// their digits, and keys their order and their repeats.

import {textPieces} from './bytes.js';

/** @typedef {import('./bytes.js').Piece} Piece */

const tokens = /"[^"\\]*(?:\\[^][^"\\]*)*"?|[{}[\],:]|\s+|[^\s{}[\],:"]+/g;

/** Indentation stops here, or deep nesting would make the text grow with its square. */
const maxDepth = 24;

/** @param {string} text */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} token
 * @param {string | undefined} next
 */
function kindOf(token, next) {
  if (token.startsWith('"')) return next === ':' ? 'name' : 'string';
  if (/^[-\d]/.test(token)) return 'number';
  return /^(true|false|null)$/.test(token) ? 'word' : undefined;
}

/**
 * Colours text that may be cut short, and leaves its spaces as they are.
 * @param {string} text
 */
export const colourJSON = text => [...text.match(tokens) ?? []].flatMap((token, i, all) => textPieces(token, kindOf(token, all[i + 1])));

/**
 * @param {string} text valid JSON
 * @returns {Piece[]}
 */
export function indentJSON(text) {
  const all = [...text.match(tokens) ?? []].filter(token => token.trim());
  const opens = (token = '') => token === '{' || token === '[';
  const closes = (token = '') => token === '}' || token === ']';
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, maxDepth))}`;
  return all.flatMap((token, i) => {
    depth += Number(opens(token)) - Number(closes(token));
    if (token === ',' || (opens(token) && !closes(all[i + 1]))) return [[token + newLine()]];
    if (closes(token) && !opens(all[i - 1])) return [[newLine() + token]];
    return token === ':' ? [[': ']] : textPieces(token, kindOf(token, all[i + 1]));
  });
}
