import {get} from './api.js';
import {byId, h, patch} from './dom.js';
import {live} from './live.js';
import {openPalette} from './palette.js';
import {link, path} from './route.js';
import {brokersView, healthOf} from './views/brokers.js';
import {groupsView, groupView} from './views/groups.js';
import {mirrorsView} from './views/mirrors.js';
import {movesView} from './views/moves.js';
import {overview} from './views/overview.js';
import {topicView} from './views/topic.js';
import {topicsView} from './views/topics.js';
import {transactionsView} from './views/transactions.js';
import {badge, empty, heading, icon, problem} from './widgets.js';

/** @typedef {import('./types.js').Visit} Visit */
/** @typedef {import('./dom.js').Child} Child */

/** @type {(import('./palette.js').Section & {key: string, all: (visit: Visit) => Child, one?: (visit: Visit, name: string, tab?: string) => Child})[]} */
const sections = [
  {id: 'overview', title: 'Overview', key: 'o', all: overview},
  {id: 'brokers', title: 'Brokers', key: 'b', all: brokersView},
  {id: 'topics', title: 'Topics', key: 't', all: topicsView, one: topicView},
  {id: 'groups', title: 'Groups', key: 'g', all: groupsView, one: groupView},
  {id: 'transactions', title: 'Transactions', key: 'x', all: transactionsView},
  {id: 'moves', title: 'Moves', key: 'v', all: movesView},
  {id: 'mirrors', title: 'Mirrors', key: 'm', all: mirrorsView},
];

const navigation = h('nav', {'aria-label': 'Main'});
let leaving = new AbortController();

/** @param {import('./types.js').About} about */
function show(about) {
  leaving.abort();
  leaving = new AbortController();
  document.querySelectorAll('dialog').forEach(dialog => dialog.remove());
  const [id, name, tab] = path();
  const section = sections.find(s => s.id === (id || 'overview'));
  const visit = {about, signal: leaving.signal};
  patch(navigation, sections.map(s => h('a', {href: link([s.id]), 'aria-current': s === section && 'page', title: `g then ${s.key}`}, icon(s.id), s.title)));
  const missing = () => [heading('Not found', {}), empty('The console has no such page', 'Choose a section.')];
  byId('view').replaceChildren(h('div', {class: 'page'}, name && section?.one ? section.one(visit, name, tab) : (section?.all ?? missing)(visit)));
  byId('view').focus({preventScroll: true});
  scrollTo(0, 0);
}

function themeButton() {
  const themes = ['system', 'light', 'dark'];
  const button = h('button', {type: 'button', class: 'flat', name: 'theme'});
  /** @param {string} theme */
  function use(theme) {
    document.documentElement.dataset.theme = theme;
    patch(button, icon('theme'), `Theme: ${theme}`);
    button.onclick = () => {
      const next = themes[(themes.indexOf(theme) + 1) % themes.length];
      localStorage.setItem('theme', next);
      use(next);
    };
  }
  use(localStorage.getItem('theme') ?? 'system');
  return button;
}

let lastKey = '';

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const {key, target} = event;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const typing = target instanceof Element && target.matches('input, textarea, select');
  const section = lastKey === 'g' && sections.find(s => s.key === key);
  lastKey = typing || section ? '' : key;
  if (document.querySelector('dialog')) return;
  if (modified ? key === 'k' : !typing && key === '?') openPalette(sections);
  else if (modified || typing) return;
  else if (section) location.hash = link([section.id]);
  else if (key === '/') /** @type {HTMLElement | null} */ (document.querySelector('input[type=search]'))?.focus();
  else return;
  event.preventDefault();
}

/** @param {import('./types.js').About} about */
function start(about) {
  const health = live(new AbortController().signal, 'health', () => ({}), (/** @type {import('./types.js').Health} */ reply) => {
    const {tone, summary} = healthOf(reply);
    return h('a', {href: link(['brokers'])}, badge(tone, summary));
  }, {quiet: true});
  patch(byId('side'),
    h('a', {class: 'brand', href: '#/'}, h('img', {src: 'icon.svg', alt: ''}), 'EchoLog'),
    h('button', {type: 'button', class: 'jump', onclick: () => openPalette(sections)}, icon('search'), 'Jump to', h('kbd', {}, 'Ctrl K')),
    navigation,
    h('footer', {}, health, about.readOnly && badge('plain', 'Read-only'), about.user && h('span', {}, `Signed in as ${about.user}`),
      themeButton(), h('small', {title: about.version}, about.version)));
  addEventListener('hashchange', () => show(about));
  addEventListener('keydown', shortcut);
  show(about);
}

get('about').then(start).catch(error => patch(byId('view'), problem(error)));
