import {post} from '../api.js';
import {h, patch} from '../dom.js';
import {count, counted} from '../format.js';
import {field, input, openForm, partitionInput, partitionOf, positionPicker, row} from '../forms.js';
import {refresh} from '../route.js';
import {table} from '../table.js';
import {badge, muted, notice, toast} from '../widgets.js';

/** @typedef {import('../types.js').Reset} Reset */

const shownRows = 50;

/** @param {Reset} reset */
const distance = ({from, to}) => (from === '-1' ? 0n : BigInt(to) - BigInt(from));

/** @param {Reset} reset */
function effect(reset) {
  const moved = distance(reset);
  if (moved === 0n) return muted(reset.from === '-1' ? 'first commit' : 'no change');
  return moved < 0n ? badge('info', `reads ${count(-moved)} again`) : badge('warn', `skips ${count(moved)}`);
}

/** @param {Reset[]} resets */
function previewOf(resets) {
  const total = (/** @type {bigint} */ sign) => resets.map(reset => sign * distance(reset)).reduce((sum, moved) => (moved > 0n ? sum + moved : sum), 0n);
  const tone = total(1n) > 0n ? 'warn' : 'info';
  return [
    notice(tone, tone, `In ${counted(resets.length, 'partition')}, the group will read ${counted(total(-1n), 'offset')} again and skip ${count(total(1n))}.`,
      h('p', {}, 'Nothing has changed yet.', resets.length > shownRows && ` The first ${shownRows} partitions are shown.`)),
    table([
      {title: 'Partition', cell: r => r.partition},
      {title: 'Now', cell: r => (r.from === '-1' ? muted('none') : r.from), class: 'number'},
      {title: 'After', cell: r => [r.clamped && h('span', {class: 'tag', title: 'The partition does not have that offset'}, 'nearest'), h('b', {}, r.to)], class: 'number'},
      {title: 'Effect', cell: effect},
    ], resets.slice(0, shownRows)),
  ];
}

/**
 * The first submit shows a preview, and the second applies exactly its offsets.
 * @param {string} group
 * @param {{topics: string[], members: number}} standing
 */
export function openReset(group, {topics, members}) {
  const topic = input('topic', {required: true, list: 'topics', value: topics.length === 1 && topics[0]});
  const partition = partitionInput('All');
  const to = positionPicker('To', {start: 'The start', end: 'The end'}, 'start');
  const preview = h('div', {class: 'stack preview'});
  const asked = () => ({group, topic: topic.value.trim(), partition: partitionOf(partition.value), to: to.value()});
  let previewed = /** @type {Reset[] | undefined} */ (undefined);
  let edits = 0;

  /** @param {Reset[]} [resets] */
  function setPreview(resets) {
    previewed = resets;
    patch(preview, resets && previewOf(resets));
    button.textContent = resets ? 'Apply reset' : 'Preview';
  }

  const {form, button} = openForm(`Reset ${group}`, 'Preview', [
    members > 0 && notice('warn', 'warn', `The group has ${counted(members, 'member')}`, h('p', {}, 'A reset is refused until it has none.')),
    row(field('Topic', topic), field('Partition', partition)), h('datalist', {id: 'topics'}, topics.map(value => h('option', {value}))), to.element, preview,
  ], async () => {
    if (!previewed) {
      const editsBefore = edits;
      /** @type {Reset[]} */
      const resets = await post('preview-reset', asked());
      if (edits === editsBefore) setPreview(resets);
      return false;
    }
    await post('change/reset', {group, topic: asked().topic, offsets: Object.fromEntries(previewed.map(r => [r.partition, r.to]))});
    toast(`Reset ${group}`);
    refresh();
    return true;
  });
  form.oninput = () => {
    edits++;
    setPreview();
  };
}
