// What a view shows is in the address, as #/PATH?QUERY, so a link leads to the same view.

import {encodeQuery} from './api.js';

/** @typedef {import('./api.js').Query} Query */

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export const path = () => location.hash.slice(2).split('?')[0].split('/').map(decode);

/** @returns {Record<string, string | undefined>} */
export const query = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, '')));

/**
 * @param {string[]} segments
 * @param {Query} parameters
 */
export const link = (segments, parameters = {}) => `#/${segments.map(encodeURIComponent).join('/')}${encodeQuery(parameters)}`;

/** Has all that is on the screen ask the server again. */
export const refresh = () => dispatchEvent(new Event('refresh'));

/**
 * Changes the address, and keeps the view with its focus.
 * @param {Query} changes
 */
export function setQuery(changes) {
  history.replaceState(null, '', link(path(), {...query(), ...changes}));
  refresh();
}
