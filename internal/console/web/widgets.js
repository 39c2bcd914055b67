import {Problem} from './api.js';
import {byId, h, patch, svg} from './dom.js';
import {count} from './format.js';
import {link} from './route.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

const icons = {
  overview: 'M3 12h4l3-8 4 16 3-8h4',
  brokers: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  topics: 'M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5',
  groups: 'M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M2.5 20a6.5 6.5 0 0 1 13 0M16 4.5a3.5 3.5 0 0 1 0 6M18 14.5a6.5 6.5 0 0 1 3.5 5.5',
  transactions: 'M8 4H5v16h3M16 4h3v16h-3M9 12l2.2 2.2L15 10',
  moves: 'M4 8h15l-4-4M20 16H5l4 4',
  mirrors: 'M12 3v18M8 7l-5 10h5zM16 7l5 10h-5z',
  search: 'M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14M20 20l-4-4',
  theme: 'M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M12 3v18M12 9l5-4M12 15l8-6.5M12 20l8.5-7',
  good: 'M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M8.5 12l2.5 2.5 4.5-5',
  warn: 'M12 4L2.5 20h19zM12 10v4M12 17h.01',
  bad: 'M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M12 7.5v5M12 16h.01',
  info: 'M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M12 11v5M12 8h.01',
  lock: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
};

/** @typedef {keyof typeof icons} Icon */

/** @param {Icon} name */
export const icon = name => svg('svg', {class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true'}, svg('path', {d: icons[name]}));

/**
 * @param {Tone} tone
 * @param {string} text
 * @param {string} [title]
 */
export const badge = (tone, text, title) => h('span', {class: `badge ${tone}`, title}, text);

/** @param {Child[]} children */
export const muted = (...children) => h('span', {class: 'muted'}, ...children);

/**
 * @param {Child} title
 * @param {Child} aside
 * @param {Child[]} body
 */
export const card = (title, aside, ...body) =>
  h('section', {class: 'card'}, title && h('header', {}, h('h2', {}, title), h('div', {class: 'aside'}, aside)), ...body);

/**
 * @param {string} title
 * @param {{under?: [string, string], about?: string}} context  under is the parent view's name and path.
 * @param {Child[]} actions
 */
export function heading(title, {under, about}, ...actions) {
  document.title = `${title} · EchoLog`;
  return h('header', {class: 'heading'},
    h('div', {}, h('h1', {}, under && [h('a', {href: link([under[1]])}, under[0]), muted(' / ')], title), about && h('p', {class: 'muted'}, about)),
    h('div', {class: 'actions'}, ...actions));
}

/** @param {[string, Child][]} pairs */
export const stats = (...pairs) => h('dl', {class: 'stats'}, pairs.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))));

/**
 * @param {string[]} base
 * @param {string[]} names
 * @param {string} current
 */
export const tabs = (base, names, current) => h('nav', {class: 'tabs', 'aria-label': 'Sections'},
  names.map(name => h('a', {href: link([...base, name]), 'aria-current': name === current && 'page'}, name)));

/**
 * @param {string} title
 * @param {Child} advice
 * @param {string} [command]
 */
export const empty = (title, advice, command) =>
  h('div', {class: 'empty'}, h('strong', {}, title), advice && h('p', {}, advice), command && h('code', {}, command));

/**
 * @param {Tone} tone
 * @param {Icon} symbol
 * @param {Child} title
 * @param {Child[]} body
 */
export const notice = (tone, symbol, title, ...body) =>
  h('div', {class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'note'}, icon(symbol), h('div', {}, h('strong', {}, title), ...body));

/**
 * Shows a broker's message, with the commands that it quotes as code.
 * @param {string} text
 */
export const prose = text => text.split(/"(echolog [^"]+)"/).map((part, i) => (i % 2 ? h('code', {}, part) : part));

/** @type {Record<number, string>} */
const titles = {0: 'The console is out of reach', 403: 'Not allowed', 404: 'Not found', 429: 'The console is busy', 502: 'The cluster did not answer', 504: 'The cluster did not answer'};

/** @param {unknown} error */
export function problem(error) {
  if (!(error instanceof Problem)) reportError(error);
  const {status, message} = error instanceof Problem ? error : {status: 500, message: String(error)};
  return notice(status === 403 ? 'warn' : 'bad', status === 403 ? 'lock' : 'bad', titles[status] ?? 'That did not work', h('p', {}, prose(message)));
}

/**
 * @param {number} share from 0 to 1
 * @param {string} label
 * @param {Tone} tone
 */
export const bar = (share, label, tone = 'info') => h('progress', {class: tone, max: 1, value: share.toFixed(3), 'aria-label': label});

/** @param {string} name */
export const topicLink = name => h('a', {href: link(['topics', name])}, name);

/**
 * @param {Leaf[]} first
 * @param {number} total
 * @typedef {import('./dom.js').Leaf} Leaf
 */
export const some = (first, total) =>
  h('span', {class: 'list'}, first.map(item => h('span', {}, item)), total > first.length && muted(`and ${count(total - first.length)} more`));

/**
 * A button that changes the cluster.
 * @param {import('./types.js').About} about
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const changeButton = (about, label, onclick) => !about.readOnly && h('button', {class: 'primary', type: 'button', onclick}, label);

let toastTimer = 0;

/** @param {Child[]} message */
export function toast(...message) {
  patch(byId('toast'), h('div', {}, icon('good'), h('span', {}, ...message)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(byId('toast')), 6000);
}
