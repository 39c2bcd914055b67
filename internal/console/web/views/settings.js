import {get, post} from '../api.js';
import {h, patch} from '../dom.js';
import {input, openForm} from '../forms.js';
import {refresh} from '../route.js';
import {table} from '../table.js';
import {card, muted, notice, problem, toast} from '../widgets.js';

/** @typedef {{name: string, meaning: string, value: string, control: HTMLInputElement}} Setting */

const meanings = new Map(Object.entries({
  partitions: 'Can only rise. Adding partitions changes where keys go.',
  cleanup: 'delete removes old segments, and compact keeps the last value of each key. Also compact,delete or none.',
  'retention-time': 'How long a record is kept, such as 7d, or unlimited.',
  'retention-bytes': 'The size to which each partition is cut, such as 10GiB, or unlimited.',
  'min-isr': 'The replicas that must be in sync for a record to commit.',
  'max-batch-bytes': 'The largest batch, as sent.',
  'segment-bytes': 'The size at which a segment is closed.',
  'segment-time': 'The age at which a segment is closed.',
  'tombstone-time': 'How long a compacted topic keeps a deletion.',
  'min-compaction-lag': 'How long compaction leaves a record alone.',
  'max-compaction-lag': 'The age of a record at which its segment is compacted.',
  'timestamp-type': "create keeps the producer's time, and append sets the leader's.",
  'timestamp-max-behind': "How far a timestamp may be behind the leader's clock.",
  'timestamp-max-ahead': "How far a timestamp may be ahead of the leader's clock.",
}));

/**
 * @param {string} topic
 * @param {Setting[]} changed
 * @param {() => unknown} done
 */
function review(topic, changed, done) {
  /** @param {Setting} s */
  const typed = s => s.control.value.trim();
  const partitions = changed.find(s => s.name === 'partitions');
  const settings = changed.filter(s => s !== partitions);
  openForm(`Change ${topic}`, 'Apply', [
    table([
      {title: 'Setting', cell: s => s.name},
      {title: 'Now', cell: s => muted(s.value || 'default')},
      {title: 'After', cell: s => h('b', {}, typed(s) || 'default')},
    ], changed),
    settings.some(s => /^(cleanup|retention)/.test(s.name)) && notice('warn', 'warn', 'Records that the new settings do not keep are deleted for good.'),
    partitions && notice('warn', 'warn', 'Partitions cannot be removed again, and keys will go to other partitions than before.'),
  ], async () => {
    await post('change/alter-topic', {
      topic, partitions: partitions ? Number(typed(partitions)) : 0,
      settings: Object.fromEntries(settings.filter(typed).map(s => [s.name, typed(s)])), reset: settings.filter(s => !typed(s)).map(s => s.name),
    });
    toast(`Changed ${topic}`);
    refresh();
    done();
    return true;
  });
}

/**
 * Unlike the rest of the page it is not live, since that would undo typing.
 * @param {import('../types.js').Visit} visit
 * @param {string} name
 */
export function settingsTab({about, signal}, name) {
  const holder = h('div');

  /** @param {import('../types.js').Topic} topic */
  function show(topic) {
    if (!topic.settings?.['min-isr']) {
      patch(holder, notice('warn', 'lock', 'This user may not see the settings', h('p', {}, 'That needs the right to describe the configs of the topic.')));
      return;
    }
    const values = new Map(Object.entries({partitions: String(topic.partitions), ...topic.settings}));
    const fixed = about.readOnly || topic.internal;
    const settings = [...new Set([...meanings.keys(), ...values.keys()])].map(key => {
      const value = values.get(key) ?? '';
      const limits = key === 'partitions' && {type: 'number', min: value, max: 10_000, required: true};
      const control = input(key, {value, placeholder: 'default', 'aria-label': key, readonly: fixed || !meanings.has(key), ...limits});
      return {name: key, meaning: meanings.get(key) ?? '', value, control};
    });
    const changed = () => settings.filter(s => s.control.value.trim() !== s.value);
    const button = h('button', {class: 'primary', disabled: true}, 'Review changes');
    const form = h('form', {},
      !fixed && h('div', {class: 'pager status'}, muted('Empty a field to go back to its default.'), button),
      table([{title: 'Setting', cell: s => h('b', {}, s.name)}, {title: 'Value', cell: s => s.control}, {title: 'Meaning', cell: s => muted(s.meaning), class: 'wrap'}],
        settings, {class: 'settings'}));
    form.oninput = () => (button.disabled = changed().length === 0);
    form.onsubmit = event => {
      event.preventDefault();
      review(name, changed(), load);
    };
    holder.replaceChildren(card('', '', form));
  }

  const load = () => get('topic', {topic: name}, signal).then(show, error => signal.aborted || patch(holder, problem(error)));
  load();
  return holder;
}
