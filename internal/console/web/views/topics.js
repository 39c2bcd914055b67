import {post, Problem} from '../api.js';
import {sparkline} from '../chart.js';
import {h} from '../dom.js';
import {bytes, count, rate} from '../format.js';
import {field, input, openForm, row, select} from '../forms.js';
import {live} from '../live.js';
import {link, query, setQuery} from '../route.js';
import {filterBar, pagedTable} from '../table.js';
import {badge, card, changeButton, empty, heading, toast, topicLink} from '../widgets.js';

/** @typedef {import('../types.js').TopicRow} TopicRow */

/** @param {TopicRow} topic */
export function topicState({offline, underReplicated}) {
  if (offline) return badge('bad', `${count(offline)} offline`);
  return underReplicated ? badge('warn', `${count(underReplicated)} under-replicated`) : badge('good', 'in sync');
}

/** @param {TopicRow} topic */
const tags = ({internal, cleanup, mirrored}) =>
  [internal && 'internal', cleanup.includes('compact') && 'compacted', mirrored && 'mirrored'].map(tag => tag && h('span', {class: 'tag'}, tag));

/** @type {Record<string, import('../table.js').Column<TopicRow>>} */
export const topicColumns = {
  name: {title: 'Topic', sort: 'name', cell: t => [topicLink(t.name), tags(t)], class: 'name'},
  state: {title: 'State', sort: '-state', cell: topicState},
  partitions: {title: 'Partitions', sort: '-partitions', cell: t => count(t.partitions), class: 'number'},
  replicas: {title: 'Replicas', cell: t => t.replicas, class: 'number'},
  records: {title: 'Offsets', sort: '-records', cell: t => count(t.records), class: 'number'},
  bytes: {title: 'Size', sort: '-bytes', cell: t => bytes(t.bytes), class: 'number'},
  flow: {title: 'Written', sort: '-flow', cell: t => [rate(t.flow.records), sparkline((t.recent ?? []).map(p => p.records), 'flow')], class: 'number'},
};

export const noTopics = () => empty('No topics yet', 'Or none that this user may see.', 'echolog topic create greetings');

/** @param {string} text lines of NAME=VALUE */
function parseSettings(text) {
  return Object.fromEntries(text.split('\n').filter(line => line.trim()).map(line => {
    const at = line.indexOf('=');
    if (at < 0) throw new Problem(400, `"${line}" is not a setting. Write NAME=VALUE, such as segment-bytes=64MiB.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  }));
}

function openCreate() {
  const name = input('topic', {required: true, maxlength: 249});
  const partitions = input('partitions', {type: 'number', min: 1, max: 10_000, placeholder: 'default'});
  const replicas = input('replicas', {type: 'number', min: 1, max: 16, placeholder: 'default'});
  const cleanup = select('cleanup', {'': 'default', delete: 'Delete old records', compact: "Keep each key's last value", 'compact,delete': 'Both'});
  const retention = input('retention', {placeholder: 'default'});
  const others = h('textarea', {name: 'settings', rows: 2, placeholder: 'segment-bytes=64MiB', spellcheck: 'false'});
  openForm('Create a topic', 'Create', [
    field('Name', name, 'Letters, digits, dots, underscores and hyphens'),
    row(field('Partitions', partitions), field('Replicas', replicas)),
    row(field('Cleanup', cleanup), field('Retention', retention, 'Such as 12h, 7d or unlimited')),
    field('Other settings', others, 'One NAME=VALUE on each line'),
  ], async () => {
    const topic = name.value.trim();
    const chosen = Object.entries({cleanup: cleanup.value, 'retention-time': retention.value.trim()}).filter(([, value]) => value);
    const settings = {...Object.fromEntries(chosen), ...parseSettings(others.value)};
    await post('change/create-topic', {topic, partitions: Number(partitions.value), replicas: Number(replicas.value), settings});
    toast(`Created ${topic}`);
    location.hash = link(['topics', topic]);
    return true;
  });
}

/** @param {import('../types.js').Visit} visit */
export function topicsView({about, signal}) {
  const internal = h('input', {type: 'checkbox', name: 'internal', checked: Boolean(query().internal)});
  internal.onchange = () => setQuery({internal: internal.checked ? 1 : '', page: ''});
  return [
    heading('Topics', {}, changeButton(about, 'Create topic', openCreate)),
    card('', '', filterBar('Filter topics', h('label', {class: 'check'}, internal, 'Internal topics')),
      live(signal, 'topics', query, (/** @type {import('../types.js').Listing<TopicRow>} */ listing) => pagedTable(Object.values(topicColumns), listing, noTopics()))),
  ];
}
