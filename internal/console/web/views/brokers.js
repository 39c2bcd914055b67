import {h} from '../dom.js';
import {absent, bytes, count, counted} from '../format.js';
import {live} from '../live.js';
import {link} from '../route.js';
import {table} from '../table.js';
import {badge, bar, card, heading, muted, notice, prose, some, stats} from '../widgets.js';

/** @typedef {import('../types.js').Health} Health */
/** @typedef {import('../types.js').Broker} Broker */
/** @typedef {import('../widgets.js').Tone} Tone */

/** @type {Record<string, 'bad' | 'warn'>} */
const severities = {critical: 'bad', warning: 'warn'};

/** @type {Record<string, Tone>} */
const states = {up: 'good', down: 'bad', sick: 'bad', drained: 'info'};

/**
 * @param {Health} health
 * @returns {{tone: Tone, summary: string}}
 */
export function healthOf({findings}) {
  const problems = findings.filter(finding => severities[finding.severity]);
  return problems.length ? {tone: severities[problems[0].severity], summary: counted(problems.length, 'problem')} : {tone: 'good', summary: 'Healthy'};
}

/** @param {import('../types.js').Finding} finding */
export function findingNotice({severity, problem, remedy, runbook, topics, topicCount}) {
  const tone = severities[severity] ?? 'info';
  const [headline, ...details] = problem.split('. ');
  const links = topics.map(name => h('a', {href: link(['topics', name, 'partitions'], {sort: '-state'})}, name));
  return notice(tone, tone, prose(headline), details.length > 0 && h('p', {class: 'muted'}, prose(details.join('. '))),
    h('p', {}, prose(remedy), runbook && muted(` See ${runbook}`)), links.length > 0 && some(links, topicCount));
}

/** @param {Broker} broker */
function disk({freeBytes, totalBytes}) {
  if (totalBytes <= 0) return absent;
  const used = 1 - freeBytes / totalBytes;
  return h('span', {class: 'gauge'}, bar(used, 'Disk used', used > 0.9 ? 'bad' : 'info'), `${bytes(freeBytes)} free`);
}

/** @type {import('../table.js').Column<Broker>[]} */
const columns = [
  {title: 'Broker', cell: b => [h('b', {}, b.id), ' ', b.controller && badge('plain', 'controller')]},
  {title: 'State', cell: b => badge(states[b.state], b.state)},
  {title: 'Address', cell: b => b.address || absent, class: 'mono'},
  {title: 'Rack', cell: b => b.rack || absent},
  {title: 'Leads', cell: b => count(b.leaders), class: 'number'},
  {title: 'Replicas', cell: b => count(b.replicas), class: 'number'},
  {title: 'Size', cell: b => bytes(b.bytes), class: 'number'},
  {title: 'Disk', cell: disk},
  {title: 'Connections', cell: b => count(b.connections), class: 'number'},
  {title: 'Version', cell: b => h('span', {title: b.version}, b.version || absent), class: 'clip'},
];

/** @param {Health} health */
export const brokerCount = ({brokers}) => [brokers.filter(b => b.state !== 'down').length, muted(` of ${brokers.length} up`)];

/** @param {import('../types.js').Visit} visit */
export const brokersView = ({signal}) => [
  heading('Brokers', {about: 'What is wrong and what to do, as echolog cluster status tells it.'}),
  live(signal, 'health', () => ({}), (/** @type {Health} */ health) => [
    h('div', {class: 'stack'}, health.findings.length ? health.findings.map(findingNotice) : notice('good', 'good', 'Nothing needs your attention')),
    stats(['Brokers', brokerCount(health)], ['Feature level', health.featureLevel], ['Cluster id', h('code', {}, health.id)]),
    card('', '', table(columns, health.brokers)),
  ]),
];
