/** @typedef {Record<string, string | number | undefined>} Query */

/** A failure. Its status is HTTP's, or 0 if the console itself is out of reach. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const gone = () => new Problem(0, 'Check that echolog console still runs.');

/** @param {Query} query */
export function encodeQuery(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * @param {string} path
 * @param {RequestInit} init
 */
async function request(path, init) {
  const response = await fetch(`api/${path}`, {...init, headers: {'Echolog-Console': '1'}}).catch(() => Promise.reject(gone()));
  if (response.ok) return response;
  const body = await response.json().catch(() => ({message: response.statusText}));
  throw new Problem(response.status, body.message);
}

/**
 * @template Reply
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export const get = async (path, query = {}, signal) => (await request(path + encodeQuery(query), {signal})).json();

/**
 * @template Reply
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Reply>}
 */
export const post = async (path, body) => (await request(path, {method: 'POST', body: JSON.stringify(body)})).json();

/** @param {Query} query */
export const download = async query => (await request(`download${encodeQuery(query)}`, {})).blob();

/**
 * Yields the events of a search, up to the one that ends it.
 * @param {object} query
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<import('./types.js').ScanEvent>}
 */
export async function* scan(query, signal) {
  const response = await request('records', {method: 'POST', body: JSON.stringify(query), signal});
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const {value} = await reader.read().catch(() => ({value: undefined}));
    if (value === undefined) throw gone();
    const lines = (rest + value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const event = JSON.parse(line);
      signal.throwIfAborted();
      if (event.error) throw new Problem(event.error.status, event.error.message);
      yield event;
      if (event.end) return;
    }
  }
}
