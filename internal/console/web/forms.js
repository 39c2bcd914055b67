import {h, patch} from './dom.js';
import {localTime} from './format.js';
import {problem} from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

/**
 * Opens a modal dialog. The browser traps the focus, closes it on Escape, and gives the focus back.
 * @param {string} title
 * @param {string} kind
 * @param {Child[]} body
 * @returns {HTMLDialogElement}
 */
export function openDialog(title, kind, ...body) {
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', {class: kind, 'aria-label': title}, h('h2', {}, title), ...body,
    h('button', {class: 'close', type: 'button', 'aria-label': 'Close', onclick: () => dialog.close()}, '×'));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Opens a form. An error of submit is shown in it, beside what was typed.
 * @param {string} title
 * @param {string} action the label of its button
 * @param {Child} fields
 * @param {() => Promise<boolean>} submit reports whether the form is done
 */
export function openForm(title, action, fields, submit) {
  const trouble = h('div');
  const button = h('button', {class: 'primary'}, action);
  const form = h('form', {}, fields, trouble, h('footer', {}, h('button', {type: 'button', onclick: () => dialog.close()}, 'Cancel'), button));
  const dialog = openDialog(title, 'form', form);
  form.onsubmit = async event => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    patch(trouble);
    try {
      if (await submit()) dialog.close();
    } catch (error) {
      patch(trouble, problem(error));
    }
    button.ariaDisabled = null;
  };
  form.onkeydown = event => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  return {form, button};
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [hint]
 */
export const field = (label, control, hint) => h('label', {class: 'field'}, h('span', {}, label), control, hint && h('small', {}, hint));

/** @param {Child[]} children */
export const row = (...children) => h('div', {class: 'row'}, ...children);

/**
 * @param {string} name
 * @param {import('./dom.js').Attributes} attributes
 */
export const input = (name, attributes = {}) => h('input', {name, autocomplete: 'off', spellcheck: 'false', ...attributes});

/**
 * @param {string} name
 * @param {Record<string, string>} options labels by value
 * @param {string} [selected]
 * @param {string} [label] for one that stands in no field
 */
export const select = (name, options, selected, label) => h('select', {name, 'aria-label': label},
  Object.entries(options).map(([value, text]) => h('option', {value, selected: value === selected}, text)));

/**
 * @param {string} placeholder what no partition means
 * @param {string} [value]
 */
export const partitionInput = (placeholder, value) => input('partition', {type: 'number', min: 0, max: 99_999, placeholder, value});

/** @param {string} [text] */
export const partitionOf = text => (text ? Number(text) : null);

/**
 * Chooses a position, as the commands write it.
 * @param {string} label
 * @param {Record<string, string>} fixed labels of the positions that need no value
 * @param {string} initial
 */
export function positionPicker(label, fixed, initial) {
  const time = new Date(/^\d{4}-/.test(initial) ? initial : NaN);
  const typed = /^-?\d+$/.test(initial) ? 'offset' : 'age';
  const chosen = Object.hasOwn(fixed, initial) ? initial : Number.isNaN(time.getTime()) ? typed : 'time';
  const kind = select('kind', {...fixed, offset: 'An offset', time: 'A time', age: 'An age'}, chosen, label);
  const inputs = new Map([
    ['offset', input('offset', {pattern: '\\s*-?[0-9]+\\s*', placeholder: '1200, or -20', value: chosen === 'offset' && initial})],
    ['time', input('time', {type: 'datetime-local', step: 1, value: localTime(chosen === 'time' ? time : new Date()).slice(0, 19)})],
    ['age', input('age', {placeholder: '15m, 2h or 7d', value: chosen === 'age' && initial})],
  ]);
  const show = () => inputs.forEach((control, name) => {
    Object.assign(control, {hidden: name !== kind.value, disabled: name !== kind.value, required: true, ariaLabel: name});
  });
  kind.addEventListener('change', show);
  show();

  function value() {
    const text = inputs.get(kind.value)?.value.trim() ?? kind.value;
    return kind.value === 'time' ? new Date(text).toISOString() : text;
  }

  function reset() {
    kind.selectedIndex = 0;
    show();
  }
  return {element: field(label, row(kind, [...inputs.values()])), value, reset};
}
