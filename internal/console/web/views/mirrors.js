import {backlogCard} from '../chart.js';
import {h} from '../dom.js';
import {bytes, count, duration, rate} from '../format.js';
import {live} from '../live.js';
import {link, query} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, bar, card, empty, heading, muted, notice, some, stats, topicLink} from '../widgets.js';

/** @typedef {import('../types.js').Mirror} Mirror */
/** @typedef {import('../types.js').MirrorTopic} MirrorTopic */
/** @typedef {import('../widgets.js').Tone} Tone */

/** @type {Record<string, Tone>} */
const tones = {copying: 'good', 'held up': 'warn', finished: 'plain', 'not running': 'bad'};

/** @type {Record<string, [Tone, string]>} */
const groupStates = {active: ['plain', 'on the source'], behind: ['warn', 'not ready yet'], ready: ['info', 'ready to move'], moved: ['good', 'moved here']};

/** @param {Mirror} mirror */
export const mirrorState = ({state}) => badge(tones[state], state);

/**
 * @param {Mirror} mirror
 * @param {number} most
 */
export const mirrorGroups = ({groups}, most) => some(groups.rows.slice(0, most).map(({name, state}) =>
  h('span', {}, h('a', {href: link(['groups', name])}, name), ' ', badge(...groupStates[state] ?? ['plain', state]))), groups.total);

/** @param {MirrorTopic} topic */
function progress({sourceEnd, lag, problem, stopped}) {
  if (problem || stopped) return [badge(stopped ? 'bad' : 'warn', stopped ? 'stopped' : 'held up'), ' ', muted(problem)];
  const share = 1 - Number(lag) / Math.max(Number(sourceEnd), 1);
  return h('span', {class: 'gauge'}, bar(share, 'Copied', lag === '0' ? 'good' : 'info'), lag === '0' ? 'caught up' : `${Math.min(Math.floor(100 * share), 99)}%`);
}

/** @type {import('../table.js').Column<MirrorTopic>[]} */
const columns = [
  {title: 'Topic', sort: 'name', cell: t => topicLink(t.name), class: 'name'},
  {title: 'Progress', cell: progress, class: 'wrap'},
  {title: 'Partitions', cell: t => count(t.partitions), class: 'number'},
  {title: 'Offsets on the source', cell: t => count(t.sourceEnd), class: 'number'},
  {title: 'Copied', cell: t => count(t.copied), class: 'number'},
  {title: 'Lag', sort: '-lag', cell: t => count(t.lag), class: 'number'},
];

/** @param {Mirror} m */
const mirrorSection = m => h('div', {class: 'stack'},
  stats(['Source', h('code', {}, m.source)], ['State', mirrorState(m)], ['Copied in this run', [count(m.records), muted(` · ${bytes(m.bytes)}`)]],
    ['Copying', [rate(m.flow.records), muted(` · ${bytes(m.flow.bytes)}/s`)]]),
  m.state === 'not running' && notice('bad', 'bad', `It last reported ${duration(m.ageMillis)} ago`, h('p', {}, 'Start it again, and it goes on where it stopped.')),
  m.problem && notice('warn', 'warn', m.problem),
  backlogCard('Behind the source', 'copied', m.plot),
  m.groups.total > 0 && card('Groups', muted('Stop a group on the source. Once it is ready, start it here.'), h('div', {class: 'summary'}, mirrorGroups(m, m.groups.size))),
  card('Topics', '', pagedTable(columns, m.topics, empty('No topics yet', "None on the source matches the mirror's patterns."))));

/** @param {import('../types.js').Visit} visit */
export const mirrorsView = ({signal}) => [
  heading('Mirrors', {about: 'Copies from Kafka, or from another EchoLog, into this cluster.'}, filterBar('Filter topics and groups')),
  live(signal, 'mirrors', query, (/** @type {Mirror[]} */ mirrors) => (mirrors.length ? mirrors.map(mirrorSection) :
    card('', '', empty('No mirror copies into this cluster', 'One keeps offsets and groups, so consumers move by changing an address.', 'echolog mirror --from HOST:PORT --follow')))),
];
