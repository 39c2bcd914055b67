import {lagCard, throughputCard} from '../chart.js';
import {h} from '../dom.js';
import {count, counted, rate} from '../format.js';
import {live} from '../live.js';
import {link} from '../route.js';
import {table} from '../table.js';
import {badge, card, heading, muted, stats} from '../widgets.js';
import {brokerCount, findingNotice, healthOf} from './brokers.js';
import {groupColumns, noGroups} from './groups.js';
import {mirrorGroups, mirrorState} from './mirrors.js';
import {movesSummary} from './moves.js';
import {noTopics, topicColumns} from './topics.js';

/** @typedef {import('../types.js').Listing<import('../types.js').TopicRow>} Topics */
/** @typedef {import('../types.js').Listing<import('../types.js').GroupRow>} Groups */

const shownFindings = 3;
const shownRows = 5;

/**
 * @param {string} section
 * @param {string} label
 */
const more = (section, label) => h('a', {href: link([section])}, label);

/** @param {import('../types.js').Health} health */
function standing(health) {
  const {tone, summary} = healthOf(health);
  const problems = health.findings.filter(finding => finding.severity !== 'notice');
  return [
    stats(['Health', h('a', {href: link(['brokers'])}, badge(tone, summary))], ['Brokers', brokerCount(health)],
      ['Topics', count(health.topics)], ['Partitions', count(health.partitions)]),
    problems.slice(0, shownFindings).map(findingNotice),
  ];
}

/** @param {import('../types.js').Mirror} mirror */
const mirrorCard = mirror => card(['Mirror of ', h('code', {}, mirror.source), ' ', mirrorState(mirror)], more('mirrors', 'Details'),
  h('div', {class: 'summary'},
    h('span', {}, h('b', {}, count(mirror.lag)), muted(' behind')),
    h('span', {}, h('b', {}, rate(mirror.flow.records)), muted(` from ${counted(mirror.topics.total, 'topic')}`)),
    mirrorGroups(mirror, 4)));

/** @param {import('../types.js').Visit} visit */
export const overview = ({signal}) => [
  heading('Overview', {}),
  live(signal, 'health', () => ({}), standing),
  h('div', {class: 'pair'}, throughputCard(signal), lagCard(signal)),
  live(signal, 'mirrors', () => ({}), (/** @type {import('../types.js').Mirror[]} */ mirrors) =>
    mirrors.filter(mirror => mirror.state !== 'finished').slice(0, shownRows).map(mirrorCard), {quiet: true}),
  live(signal, 'moves', () => ({size: 1}), (/** @type {import('../types.js').Moves} */ moves) =>
    moves.total > 0 && card('Moves', more('moves', 'Details'), movesSummary(moves)), {quiet: true}),
  h('div', {class: 'pair'},
    live(signal, 'topics', () => ({sort: '-flow', size: shownRows}), (/** @type {Topics} */ {rows}) =>
      card('Busiest topics', more('topics', 'All topics'), rows.length ? table([topicColumns.name, topicColumns.bytes, topicColumns.flow], rows) : noTopics())),
    live(signal, 'groups', () => ({sort: '-lag', size: shownRows}), (/** @type {Groups} */ {rows}) =>
      card('Groups furthest behind', more('groups', 'All groups'), rows.length ? table([groupColumns.name, groupColumns.state, groupColumns.lag], rows) : noGroups()))),
];
