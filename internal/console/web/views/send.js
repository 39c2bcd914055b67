import {post, Problem} from '../api.js';
import {encode} from '../bytes.js';
import {h} from '../dom.js';
import {field, input, openForm, partitionInput, partitionOf, row, select} from '../forms.js';
import {link} from '../route.js';
import {toast} from '../widgets.js';

const forms = {text: 'Text', json: 'JSON', hex: 'Hex', base64: 'Base64'};

/** @param {string} text lines of NAME=VALUE */
const parseHeaders = text => text.split('\n').filter(line => line.trim()).map(line => {
  const at = line.indexOf('=');
  if (at < 0) throw new Problem(400, `"${line}" is not a header. Write NAME=VALUE.`);
  return {key: encode(line.slice(0, at), 'text', 'header'), value: encode(line.slice(at + 1), 'text', 'header')};
});

/** @param {string} topic */
export function openSend(topic) {
  const key = input('key', {placeholder: 'None'});
  const keyForm = select('keyform', forms);
  const value = h('textarea', {name: 'value', rows: 7, spellcheck: 'false', autofocus: true});
  const valueForm = select('valueform', {...forms, null: 'Null: a tombstone'});
  const headers = h('textarea', {name: 'headers', rows: 2, placeholder: 'trace-id=4bf92f35', spellcheck: 'false'});
  const partition = partitionInput('By key');
  const endMirror = h('input', {type: 'checkbox', name: 'endmirror'});
  const consent = h('label', {class: 'check', hidden: true}, endMirror, 'Send it, though that ends any mirroring');
  valueForm.onchange = () => (value.disabled = valueForm.value === 'null');
  openForm(`Send a record to ${topic}`, 'Send', [
    row(field('Key', key), field('Key is', keyForm)),
    field('Value', value, 'It is sent as typed. JSON is only checked.'),
    row(field('Value is', valueForm), field('Partition', partition)),
    field('Headers', headers, 'One NAME=VALUE on each line'),
    consent,
  ], async () => {
    /** @type {{partition: number, offset: string}} */
    const at = await post('change/send', {
      topic, partition: partitionOf(partition.value), headers: parseHeaders(headers.value),
      key: key.value ? encode(key.value, keyForm.value, 'key') : null, value: encode(value.value, valueForm.value, 'value'),
      endMirror: endMirror.checked,
    }).catch(error => {
      if (error instanceof Problem && error.status === 409) consent.hidden = false;
      throw error;
    });
    toast('Stored at ', h('a', {href: link(['topics', topic, 'records'], {record: `${at.partition}:${at.offset}`})}, `partition ${at.partition}, offset ${at.offset}`));
    dispatchEvent(new Event('sent'));
    return true;
  });
}
