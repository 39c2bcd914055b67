import {lagCard, sparkline} from '../chart.js';
import {h} from '../dom.js';
import {absent, count, counted, offset, rate} from '../format.js';
import {live} from '../live.js';
import {link, query} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, card, changeButton, empty, heading, muted, some, stats, tabs, topicLink} from '../widgets.js';
import {openReset} from './reset.js';

/** @typedef {import('../types.js').GroupRow} GroupRow */
/** @typedef {import('../types.js').Offset} Offset */
/** @typedef {import('../types.js').Member} Member */
/** @typedef {import('../types.js').Visit} Visit */

/** @param {GroupRow} group */
function groupState({state}) {
  if (state === 'Stable') return badge('good', 'stable');
  return state === 'Empty' ? badge('plain', 'no members') : badge('warn', 'rebalancing', state);
}

/** @param {GroupRow} g */
const lag = g => (g.unknown ? h('span', {title: `No leader answers for ${counted(g.unknown, 'partition')}`}, `≥ ${count(g.lag)}`) : count(g.lag));

/** @type {Record<string, import('../table.js').Column<GroupRow>>} */
export const groupColumns = {
  name: {title: 'Group', sort: 'name', cell: g => h('a', {href: link(['groups', g.name])}, g.name), class: 'name'},
  state: {title: 'State', sort: 'state', cell: groupState},
  topics: {title: 'Topics', cell: g => some(g.topics.slice(0, 3).map(topicLink), g.topicCount), class: 'wrap'},
  members: {title: 'Members', sort: '-members', cell: g => count(g.members), class: 'number'},
  rate: {title: 'Committed', sort: '-rate', cell: g => rate(g.rate), class: 'number'},
  lag: {title: 'Lag', sort: '-lag', cell: g => [lag(g), sparkline((g.recent ?? []).map(p => p.lag), 'lag')], class: 'number'},
};

export const noGroups = (topic = 'TOPIC') => empty('No groups yet', 'Or none that this user may see.', `echolog consume ${topic} --group NAME`);

/**
 * @param {Visit} visit
 * @param {string} [topic] only the groups that read it
 */
export const groupsTable = ({signal}, topic) => card('', '', filterBar('Filter groups'),
  live(signal, 'groups', () => ({...query(), topic}),
    (/** @type {import('../types.js').Listing<GroupRow>} */ listing) => pagedTable(Object.values(groupColumns), listing, noGroups(topic))));

/** @param {Visit} visit */
export const groupsView = visit => [heading('Groups', {}), groupsTable(visit)];

/** @param {Offset} o */
const committed = o => (o.committed === '-1' ? muted('none') :
  h('a', {href: link(['topics', o.topic, 'records'], {partition: o.partition, from: o.committed}), title: 'The records that the group reads next'}, o.committed));

/** @type {import('../table.js').Column<Offset>[]} */
const offsetColumns = [
  {title: 'Topic', cell: o => topicLink(o.topic), class: 'name'},
  {title: 'Partition', cell: o => o.partition, class: 'number'},
  {title: 'Committed', cell: committed, class: 'number'},
  {title: 'End', cell: o => offset(o.end), class: 'number'},
  {title: 'Lag', sort: '-lag', class: 'number', cell: o => [
    o.skipped !== '0' && badge('warn', `${count(o.skipped)} skipped`, 'These were removed before the group came to them'), ' ',
    o.error ? badge('bad', 'offline', o.error) : count(o.lag),
  ]},
  {title: 'Member', cell: o => h('span', {class: 'muted', title: o.member}, o.member || absent), class: 'clip'},
];

/** @type {import('../table.js').Column<Member>[]} */
const memberColumns = [
  {title: 'Member', cell: m => [m.id, m.instance && h('span', {class: 'tag'}, `static: ${m.instance}`)], class: 'wrap'},
  {title: 'Client', cell: m => m.client || absent, class: 'wrap'},
  {title: 'Host', cell: m => m.host || absent, class: 'mono'},
  {title: 'Partitions', cell: m => some(m.partitions, m.partitionCount), class: 'wrap'},
];

/**
 * @param {Visit} visit
 * @param {string} name
 */
export function groupView({about, signal}, name, tab = 'offsets') {
  let latest = {topics: /** @type {string[]} */ ([]), members: 0};
  const summary = live(signal, 'group', () => ({group: name}), (/** @type {import('../types.js').Group} */ g) => {
    latest = g;
    return stats(['State', groupState(g)], ['Members', count(g.members)], ['Lag', lag(g)],
      ['Protocol', [g.protocol, g.assignor && muted(` · ${g.assignor}`)]], ['Generation', g.generation]);
  });
  summary.classList.add('subject');
  const ask = () => ({...query(), group: name});
  const listing = tab === 'members' ?
    live(signal, 'members', ask, (/** @type {import('../types.js').Listing<Member>} */ members) =>
      pagedTable(memberColumns, members, empty('No members', 'Nothing reads in this group now, so its offsets can be reset.')), {quiet: true}) :
    live(signal, 'offsets', ask, (/** @type {import('../types.js').Listing<Offset>} */ offsets) =>
      pagedTable(offsetColumns, offsets, empty('No offsets', 'The group has committed nothing yet.')), {quiet: true});
  return [
    heading(name, {under: ['Groups', 'groups']}, changeButton(about, 'Reset offsets', () => openReset(name, latest))),
    summary, lagCard(signal, name), tabs(['groups', name], ['offsets', 'members'], tab),
    card('', '', filterBar(tab === 'members' ? 'Filter members' : 'Filter partitions'), listing),
  ];
}
