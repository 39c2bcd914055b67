import {h} from '../dom.js';
import {bytes, count, duration} from '../format.js';
import {live} from '../live.js';
import {query} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, bar, card, empty, heading, muted, topicLink} from '../widgets.js';

/** @typedef {import('../types.js').Move} Move */
/** @typedef {import('../types.js').Moves} Moves */

/** @type {Record<string, import('../widgets.js').Tone>} */
const tones = {queued: 'plain', copying: 'info', finishing: 'good'};

/**
 * @param {number[]} brokers
 * @param {number[]} others
 * @param {string} change what becomes of a broker that others lack
 */
const replicas = (brokers, others, change) => brokers.map(id => {
  const role = others.includes(id) ? 'stays' : change;
  return h('span', {class: 'replica', 'data-role': role, title: `Broker ${id} ${role}`}, id);
});

/** @param {Move} move */
function progress({bytes: all, bytesLeft}) {
  if (bytesLeft < 0) return muted('Its leader has not told yet');
  return h('span', {class: 'gauge'}, bar(all > 0 ? Math.max(1 - bytesLeft / all, 0) : 1, 'Copied'), `${bytes(bytesLeft)} of ${bytes(all)} left`);
}

/** @type {import('../table.js').Column<Move>[]} */
const columns = [
  {title: 'Topic', cell: m => topicLink(m.topic), class: 'name'},
  {title: 'Partition', cell: m => m.partition, class: 'number'},
  {title: 'Replicas', cell: m => [replicas(m.from, m.to, 'leaves'), muted(' → '), replicas(m.to, m.from, 'joins')]},
  {title: 'State', sort: 'state', cell: m => badge(tones[m.state] ?? 'warn', m.state)},
  {title: 'Progress', cell: progress},
];

/** @param {Moves} moves */
export const movesSummary = ({total, bytesLeft, bytesPerSecond, millisLeft}) => h('div', {class: 'summary'},
  h('span', {}, h('b', {}, count(total)), muted(total === 1 ? ' partition' : ' partitions')),
  h('span', {}, h('b', {}, bytes(bytesLeft)), muted(' left')),
  h('span', {}, h('b', {}, `${bytes(bytesPerSecond)}/s`)),
  millisLeft >= 0 && h('span', {}, muted('about '), h('b', {}, duration(millisLeft)), muted(' to go')));

/** @param {import('../types.js').Visit} visit */
export const movesView = ({signal}) => [
  heading('Moves', {about: 'Replicas on their way to other brokers.'}),
  card('', '', filterBar('Filter moves'), live(signal, 'moves', query, (/** @type {Moves} */ moves) => [
    moves.total > 0 && movesSummary(moves),
    h('div', {}, pagedTable(columns, moves, empty('Nothing is moving', 'To see whether the brokers are evenly loaded:', 'echolog cluster rebalance --dry-run'))),
  ])),
];
