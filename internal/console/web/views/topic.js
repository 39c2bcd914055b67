import {throughputCard} from '../chart.js';
import {h} from '../dom.js';
import {absent, bytes, count, offset, rate} from '../format.js';
import {live} from '../live.js';
import {link, query} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, card, changeButton, empty, heading, muted, stats, tabs} from '../widgets.js';
import {groupsTable} from './groups.js';
import {recordsTab} from './records.js';
import {openSend} from './send.js';
import {settingsTab} from './settings.js';
import {topicState} from './topics.js';

/** @typedef {import('../types.js').Partition} Partition */
/** @typedef {import('../types.js').Visit} Visit */

/** @param {Partition} p */
function partitionState(p) {
  if (p.error) return [badge('bad', 'offline'), ' ', muted(p.error)];
  if (p.warnings) return [badge('warn', 'damaged'), ' ', muted(p.warnings.join('; '))];
  if ((p.isr ?? []).length < p.replicas.length - (p.copying ?? []).length) return badge('warn', 'under-replicated');
  if (p.copying) return badge('info', 'moving');
  return [badge('good', 'in sync'), p.stable !== p.end && [' ', badge('info', 'open transaction', `Committed reads stop at offset ${p.stable}`)]];
}

/** @param {Partition} p */
const replicas = p => p.replicas.map(id => {
  const role = id === p.leader ? 'leader' : p.isr?.includes(id) ? 'in sync' : p.copying?.includes(id) ? 'copying' : 'out of sync';
  return h('span', {class: 'replica', 'data-role': role, title: `Broker ${id}: ${role}`}, id);
});

/**
 * @param {Visit} visit
 * @param {string} topic
 */
function partitionsTab({signal}, topic) {
  /** @type {import('../table.js').Column<Partition>[]} */
  const columns = [
    {title: 'Partition', sort: 'partition', cell: p => h('a', {href: link(['topics', topic, 'records'], {partition: p.partition})}, p.partition)},
    {title: 'State', sort: '-state', cell: partitionState, class: 'wrap'},
    {title: 'Leader', sort: 'leader', cell: p => (p.leader < 0 ? absent : p.leader), class: 'number'},
    {title: 'Replicas', cell: replicas},
    {title: 'Start', cell: p => offset(p.start), class: 'number'},
    {title: 'End', sort: '-end', cell: p => offset(p.end), class: 'number'},
    {title: 'Size', sort: '-bytes', cell: p => bytes(p.bytes), class: 'number'},
    {title: 'Written', sort: '-flow', cell: p => rate(p.flow.records), class: 'number'},
  ];
  return [
    throughputCard(signal, topic),
    card('', '', filterBar('Filter partitions'), live(signal, 'partitions', () => ({...query(), topic}),
      (/** @type {import('../types.js').Listing<Partition>} */ listing) => pagedTable(columns, listing, empty('No partitions', '')), {quiet: true})),
  ];
}

/** @type {Map<string, (visit: Visit, topic: string) => import('../dom.js').Child>} */
const sections = new Map(Object.entries({records: recordsTab, partitions: partitionsTab, groups: groupsTable, settings: settingsTab}));

/**
 * @param {Visit} visit
 * @param {string} name
 */
export function topicView(visit, name, tab = 'records') {
  const summary = live(visit.signal, 'topic', () => ({topic: name}), (/** @type {import('../types.js').Topic} */ t) =>
    stats(['State', topicState(t)], ['Partitions', count(t.partitions)], ['Replicas', t.replicas], ['Offsets', count(t.records)],
      ['Size', bytes(t.bytes)], ['Written', rate(t.flow.records)]));
  summary.classList.add('subject');
  return [
    heading(name, {under: ['Topics', 'topics']}, changeButton(visit.about, 'Send a record', () => openSend(name))),
    summary,
    tabs(['topics', name], [...sections.keys()], tab),
    h('div', {class: 'stack'}, (sections.get(tab) ?? recordsTab)(visit, name)),
  ];
}
