import {download, get} from '../api.js';
import {fromBase64, hexDump, looksBinary, onOneLine, paint, textPieces, toHex, toText} from '../bytes.js';
import {h, patch} from '../dom.js';
import {count, counted, timestamp} from '../format.js';
import {openDialog} from '../forms.js';
import {colourJSON, indentJSON, isJSON} from '../json.js';
import {setQuery} from '../route.js';
import {table} from '../table.js';
import {muted, problem, stats} from '../widgets.js';

/** @typedef {import('../types.js').Field} Field */

const colouredInRow = 60;
const colouredInDetail = 5000;

/** @param {NonNullable<Field>} field */
function decode({bytes: base64, size}) {
  const bytes = fromBase64(base64);
  const clipped = bytes.length < size;
  return {bytes, clipped, text: toText(bytes, clipped)};
}

/**
 * One line that tells null from empty, and text from other bytes.
 * @param {Field} field
 */
export function fieldPreview(field) {
  if (!field || field.size === 0) return h('span', {class: 'tag'}, field ? 'empty' : 'null');
  const {bytes, clipped, text} = decode(field);
  const rest = clipped && muted('…');
  if (text === undefined || looksBinary(text)) return h('code', {}, h('span', {class: 'tag'}, 'hex'), toHex(bytes), rest);
  return h('code', {}, paint(onOneLine(/^[{[]/.test(text) ? colourJSON(text) : textPieces(text)), colouredInRow), rest);
}

/**
 * @param {'key' | 'value'} name
 * @param {Field} field
 * @param {{topic: string, partition: string, offset: string}} place
 */
function fieldSection(name, field, place) {
  if (!field || field.size === 0) return h('section', {class: name}, h('header', {}, h('h3', {}, name), fieldPreview(field)));
  const {bytes, clipped, text} = decode(field);
  /** @type {Record<string, () => import('../dom.js').Child>} */
  const forms = {};
  if (text !== undefined && !clipped && isJSON(text)) forms.JSON = () => paint(indentJSON(text), colouredInDetail);
  if (text !== undefined) forms.Text = () => paint(textPieces(text), colouredInDetail);
  forms.Hex = () => hexDump(bytes);

  const [choices, content, trouble] = [h('div', {class: 'choices'}), h('pre', {tabindex: 0}), h('div')];
  /** @param {string} chosen */
  function show(chosen) {
    patch(choices, Object.keys(forms).map(form => h('button', {type: 'button', 'aria-pressed': String(form === chosen), onclick: () => show(form)}, form)));
    content.replaceChildren();
    patch(content, forms[chosen]());
  }
  show(text !== undefined && looksBinary(text) ? 'Hex' : Object.keys(forms)[0]);

  /** @type {HTMLButtonElement} */
  const copy = h('button', {type: 'button', onblur: () => (copy.textContent = 'Copy')}, 'Copy');
  copy.onclick = () => navigator.clipboard.writeText(text ?? '').then(() => (copy.textContent = 'Copied'), () => (copy.textContent = 'Not allowed'));

  async function save() {
    const href = URL.createObjectURL(await download({...place, field: name}));
    h('a', {href, download: `${place.topic}-${place.partition}-${place.offset}.${name}`}).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  }
  return h('section', {class: name},
    h('header', {}, h('h3', {}, name), muted(counted(field.size, 'byte'), clipped && `; the first ${count(bytes.length)} are shown`), choices,
      // Browsers offer the clipboard only on loopback and over HTTPS.
      text !== undefined && !clipped && isSecureContext && copy,
      h('button', {type: 'button', onclick: () => save().catch(error => patch(trouble, problem(error)))}, 'Download')),
    trouble, content);
}

/**
 * Shows a whole record, and puts it in the address meanwhile.
 * @param {string} topic
 * @param {string} record as PARTITION:OFFSET
 */
export async function openRecord(topic, record) {
  const [partition, offset] = record.split(':');
  const place = {topic, partition, offset};
  const body = h('div', {class: 'stack', 'aria-busy': 'true'});
  const closing = new AbortController();
  setQuery({record});
  openDialog(topic, 'record', body).addEventListener('close', () => {
    closing.abort();
    setQuery({record: ''});
  });
  try {
    /** @type {import('../types.js').WholeRecord} */
    const r = await get('record', place, closing.signal);
    patch(body,
      stats(['Partition', r.partition], ['Offset', r.offset], ['Time', h('span', {title: `${r.time} ms since 1970`}, timestamp(r.time))]),
      fieldSection('key', r.key, place), fieldSection('value', r.value, place),
      r.headerCount > 0 && h('section', {class: 'headers'},
        h('header', {}, h('h3', {}, 'headers'), r.headerCount > r.headers.length && muted(`the first ${r.headers.length} of ${count(r.headerCount)}`)),
        table([{title: 'Name', cell: header => fieldPreview(header.key), class: 'wrap'}, {title: 'Value', cell: header => fieldPreview(header.value), class: 'wrap'}], r.headers)));
  } catch (error) {
    if (!closing.signal.aborted) patch(body, problem(error));
  }
  body.removeAttribute('aria-busy');
}
