import {h} from './dom.js';
import {count} from './format.js';
import {query, setQuery} from './route.js';
import {empty, icon} from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, sort?: string, class?: string}} Column
 * sort is the server's name for the order that a first click gives, with "-" if that descends.
 */

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {boolean} sortable
 */
function header({title, sort, class: kind}, sortable) {
  if (!sort || !sortable) return h('th', {class: kind, scope: 'col'}, title);
  const current = query().sort ?? '';
  const reversed = sort.startsWith('-') ? sort.slice(1) : `-${sort}`;
  const order = [sort, reversed].includes(current) && (current.startsWith('-') ? 'descending' : 'ascending');
  return h('th', {class: kind, scope: 'col', 'aria-sort': order},
    h('button', {type: 'button', onclick: () => setQuery({sort: current === sort ? reversed : sort, page: ''})}, title));
}

/**
 * A click on a row follows its first link, unless it selects text.
 * @param {MouseEvent} event
 */
function followRow({target}) {
  if (target instanceof Element && !target.closest('a, button') && !getSelection()?.toString()) {
    target.closest('tr')?.querySelector('a')?.click();
  }
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{sortable?: boolean, class?: string}} options
 */
export const table = (columns, rows, {sortable = false, class: kind} = {}) =>
  h('div', {class: 'scroll'}, h('table', {class: kind},
    h('thead', {}, h('tr', {}, columns.map(column => header(column, sortable)))),
    h('tbody', {onclick: followRow}, rows.map(row => h('tr', {}, columns.map(column => h('td', {class: column.class}, column.cell(row))))))));

/**
 * One page of a listing, with its order and page in the address.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {import('./types.js').Listing<Row>} listing
 * @param {HTMLElement} none what an empty listing shows
 */
export function pagedTable(columns, {rows, skipped, total, size}, none) {
  if (total === 0) return query().filter ? empty('Nothing matches the filter', 'Try a shorter part of the name.') : none;
  const page = skipped / size + 1;
  return [
    table(columns, rows, {sortable: true}),
    total > size && h('footer', {class: 'pager'},
      h('span', {class: 'muted'}, `${count(skipped + 1)} to ${count(skipped + rows.length)} of ${count(total)}`),
      h('button', {type: 'button', disabled: page === 1, onclick: () => setQuery({page: page - 1})}, 'Previous'),
      h('button', {type: 'button', disabled: skipped + size >= total, onclick: () => setQuery({page: page + 1})}, 'Next')),
  ];
}

/**
 * @param {string} label
 * @param {Child[]} more
 */
export function filterBar(label, ...more) {
  const input = h('input', {type: 'search', placeholder: label, 'aria-label': label, value: query().filter, spellcheck: 'false'});
  input.oninput = () => setQuery({filter: input.value, page: ''});
  return h('div', {class: 'toolbar'}, h('div', {class: 'search'}, icon('search'), input, h('kbd', {}, '/')), ...more);
}
