import {get} from './api.js';
import {h, patch} from './dom.js';
import {input, openDialog} from './forms.js';
import {link} from './route.js';
import {icon, muted} from './widgets.js';

/** @typedef {{id: import('./widgets.js').Icon, title: string}} Section */

/**
 * Opens a search of the sections, topics and groups.
 * @param {Section[]} sections
 */
export function openPalette(sections) {
  const box = input('jump', {placeholder: 'A topic, a group or a section', 'aria-label': 'Name'});
  const results = h('nav', {class: 'results'});
  const dialog = openDialog('Jump to', 'palette', box, results, h('footer', {class: 'muted'},
    h('kbd', {}, 'g'), ' then ', ['o', 'b', 't', 'g', 'x', 'v', 'm'].map(key => h('kbd', {}, key)), ' opens a section · ', h('kbd', {}, '/'), ' filters'));
  let searching = Promise.resolve();

  async function search() {
    const filter = box.value.trim();
    const found = await Promise.all(/** @type {const} */ (['topics', 'groups']).map(async kind => {
      /** @type {{rows: {name: string}[]}} */
      const {rows} = await get(kind, {filter, size: 6}).catch(() => ({rows: []}));
      return rows.map(({name}) => h('a', {href: link([kind, name])}, icon(kind), name));
    }));
    if (filter !== box.value.trim()) return;
    const named = sections.filter(({title}) => filter && title.toLowerCase().startsWith(filter.toLowerCase()));
    const links = [...found.flat(), ...named.map(({id, title}) => h('a', {href: link([id])}, icon(id), title))];
    patch(results, links.length ? links : muted('Nothing has that name.'));
  }

  box.oninput = () => (searching = search());
  results.onclick = () => dialog.close();
  dialog.onkeydown = async event => {
    const stops = [box, ...results.querySelectorAll('a')];
    const step = Number(event.key === 'ArrowDown') - Number(event.key === 'ArrowUp');
    if (step) {
      event.preventDefault();
      stops.at((stops.findIndex(stop => stop === document.activeElement) + step) % stops.length)?.focus();
    } else if (event.key === 'Enter' && event.target === box) {
      await searching;
      results.querySelector('a')?.click();
    }
  };
  searching = search();
}
