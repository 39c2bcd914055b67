import {scan} from '../api.js';
import {encode} from '../bytes.js';
import {h, patch} from '../dom.js';
import {bytes, count, counted, timestamp} from '../format.js';
import {field, input, partitionInput, partitionOf, positionPicker, row, select} from '../forms.js';
import {link, path, query, setQuery} from '../route.js';
import {table} from '../table.js';
import {bar, card, empty, muted, notice, problem} from '../widgets.js';
import {fieldPreview, openRecord} from './record.js';

/** @typedef {import('../types.js').RecordRow} RecordRow */
/** @typedef {import('../types.js').ScanEvent} ScanEvent */
/** @typedef {Record<string, string> | undefined} Cursor */

/** Each cursor may name 10,000 partitions, so only so many pages back are kept. */
const maxEarlierPages = 50;

/**
 * @param {string} topic
 * @returns {import('../table.js').Column<RecordRow>[]}
 */
function columns(topic) {
  /** @param {RecordRow} r */
  const opener = r => h('a', {
    href: link(path(), {...query(), follow: '', record: `${r.partition}:${r.offset}`}),
    onclick: (/** @type {MouseEvent} */ event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      openRecord(topic, `${r.partition}:${r.offset}`);
    },
  }, r.offset);
  return [
    {title: 'Time', cell: r => muted(timestamp(r.time))},
    {title: 'Partition', cell: r => r.partition, class: 'number'},
    {title: 'Offset', cell: opener, class: 'number'},
    {title: 'Key', cell: r => fieldPreview(r.key), class: 'key'},
    {title: 'Value', cell: r => fieldPreview(r.value), class: 'value'},
    {title: 'Size', cell: r => muted(bytes((r.key?.size ?? 0) + (r.value?.size ?? 0))), class: 'number'},
  ];
}

/** @param {() => void} search called once the address has the form's values */
function searchForm(search) {
  const at = query();
  const from = positionPicker('From', {'': 'The newest', start: 'The start'}, at.from ?? '');
  const partition = partitionInput('All', at.partition);
  const key = input('key', {placeholder: 'Exact key', value: at.key});
  const keyForm = select('keyform', {text: 'text', hex: 'hex'}, at.keyform, 'Form of the key');
  const text = input('text', {type: 'search', placeholder: 'In key, value or headers', value: at.text});
  const uncommitted = h('input', {type: 'checkbox', name: 'uncommitted', checked: Boolean(at.uncommitted)});

  /** @param {boolean} follow */
  function submit(follow) {
    if (follow) from.reset();
    setQuery({
      from: from.value(), partition: partition.value, key: key.value, keyform: keyForm.value === 'hex' ? 'hex' : '', text: text.value,
      uncommitted: uncommitted.checked ? 1 : '', follow: follow ? 1 : '',
    });
    search();
  }
  const form = h('form', {class: 'toolbar finder'},
    from.element, field('Partition', partition), field('Key', row(key, keyForm)), field('Text', text),
    h('label', {class: 'check', title: 'Also the records of open and aborted transactions'}, uncommitted, 'Uncommitted'),
    h('button', {class: 'primary'}, 'Find'), h('button', {type: 'button', onclick: () => submit(true)}, 'Follow'));
  form.onsubmit = event => {
    event.preventDefault();
    submit(false);
  };
  return form;
}

/**
 * @param {ScanEvent | undefined} event the latest
 * @param {boolean} running
 * @param {number} found
 */
function progressOf(event, running, found) {
  const {key, text, from} = query();
  const read = event && (key || text) && `${counted(event.read, 'record')} searched, ${bytes(event.readBytes)}`;
  const behind = event && event.behind !== '0' && `${count(event.behind)} behind`;
  /** @param {unknown[]} parts */
  const join = (...parts) => muted(parts.filter(Boolean).join(' · '));
  if (running && event?.following) return [h('span', {class: 'badge good pulse'}, 'Following'), join(read, behind)];
  if (running) return [bar(event?.share ?? 0, 'Searched'), join(read || 'Reading…')];
  const cut = event?.end === 'time' ? 'stopped at the time limit' : !event?.end && 'stopped';
  return join(`${counted(found, 'record')}, ${from ? 'oldest' : 'newest'} first`, read, cut);
}

/** @param {ScanEvent | undefined} event */
function noRecords(event) {
  const {key, text, from} = query();
  if (event?.following) return empty('Waiting for records', 'They appear here as they are written.');
  if (event?.end !== 'complete') return empty('Nothing so far', event?.next ? 'The next page searches on from here.' : '');
  if (key || text) return empty('No record matches', 'A key must be the same in every byte. Text may differ in case.');
  return from ? empty('No records from there on', 'Try an earlier position.') : empty('No records here', 'Choose Follow to see them as they arrive.');
}

/**
 * @param {import('../types.js').Visit} visit
 * @param {string} topic
 */
export function recordsTab({signal}, topic) {
  const status = h('div', {class: 'pager status'});
  const results = h('div');
  let reading = new AbortController();
  signal.addEventListener('abort', () => reading.abort());

  /** @param {Cursor[]} cursors those of the pages so far; the last is this page's */
  async function search(cursors = [undefined]) {
    reading.abort();
    const own = (reading = new AbortController());
    const at = query();
    let records = /** @type {RecordRow[]} */ ([]);
    let last = /** @type {ScanEvent | undefined} */ (undefined);

    /** @param {boolean} running */
    function show(running) {
      const [back, on] = at.from ? ['Earlier', 'Later'] : ['Newer', 'Older'];
      const next = last?.next;
      status.ariaBusy = String(running && !last?.following);
      patch(status, h('span', {role: 'status', 'aria-live': running ? 'off' : 'polite'}, progressOf(last, running, records.length)),
        h('button', {type: 'button', hidden: !running, onclick: () => own.abort()}, 'Stop'),
        h('button', {type: 'button', hidden: Boolean(at.follow), disabled: cursors.length < 2, onclick: () => search(cursors.slice(0, -1))}, back),
        h('button', {type: 'button', hidden: Boolean(at.follow), disabled: !next && !running,
          onclick: () => next && search([...cursors.slice(-maxEarlierPages), next])}, on));
      if (running && !last) return;
      patch(results,
        h('div', {}, last?.offline ? notice('warn', 'warn', `${counted(last.offline, 'partition')} left out, since no leader answers`) : ''),
        records.length ? table(columns(topic), records, {class: 'records'}) : noRecords(last));
    }

    show(true);
    try {
      const key = at.key ? encode(at.key, at.keyform ?? 'text', 'key') : null;
      const asked = {topic, key, text: at.text, from: at.from, partition: partitionOf(at.partition), uncommitted: Boolean(at.uncommitted)};
      for await (last of scan({...asked, follow: Boolean(at.follow), cursor: cursors.at(-1)}, own.signal)) {
        records = last.records ?? records;
        show(true);
      }
    } catch (error) {
      if (own !== reading) return;
      if (!own.signal.aborted) {
        show(false);
        patch(results, h('div', {}, problem(error)), records.length > 0 && table(columns(topic), records, {class: 'records'}));
        return;
      }
    }
    show(false);
  }

  addEventListener('sent', () => query().follow || search(), {signal});
  search();
  const {record} = query();
  if (record) openRecord(topic, record);
  return card('', '', searchForm(search), status, results);
}
