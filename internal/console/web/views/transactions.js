import {h} from '../dom.js';
import {duration} from '../format.js';
import {live} from '../live.js';
import {link, query} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, bar, card, empty, heading, some} from '../widgets.js';

/** @typedef {import('../types.js').Transaction} Transaction */

/** @type {Record<string, string>} */
const states = {Ongoing: 'open', PrepareCommit: 'committing', PrepareAbort: 'aborting'};

/** @param {string} name as TOPIC/PARTITION */
function partitionLink(name) {
  const [topic, partition] = name.split('/');
  return h('a', {href: link(['topics', topic, 'records'], {partition, uncommitted: 1})}, name);
}

/** @param {Transaction} t */
function age({ageMillis, timeoutMillis}) {
  const share = Math.min(ageMillis / Math.max(timeoutMillis, 1), 1);
  return h('span', {class: 'gauge'}, bar(share, 'Share of its timeout', share > 0.5 ? 'warn' : 'info'), `${duration(ageMillis)} of ${duration(timeoutMillis)}`);
}

/** @type {import('../table.js').Column<Transaction>[]} */
const columns = [
  {title: 'Transactional id', cell: t => h('b', {}, t.id), class: 'name'},
  {title: 'State', cell: t => badge('info', states[t.state])},
  {title: 'Age and timeout', cell: age},
  {title: 'Partitions', cell: t => some(t.partitions.map(partitionLink), t.partitionCount), class: 'wrap'},
  {title: 'Producer', cell: t => t.producerId, class: 'number'},
];

/** @param {import('../types.js').Visit} visit */
export const transactionsView = ({signal}) => [
  heading('Open transactions', {about: 'Oldest first. Each holds back the readers of its partitions, until it ends or echolog transaction abort ends it.'}),
  card('', '', filterBar('Filter transactions'), live(signal, 'transactions', query, (/** @type {import('../types.js').Listing<Transaction>} */ listing) =>
    pagedTable(columns, listing, empty('No transaction is open', 'Or none that this user may see.')))),
];
