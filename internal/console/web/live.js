import {get, Problem} from './api.js';
import {h, patch} from './dom.js';
import {problem} from './widgets.js';

const intervalMillis = 2000;
/** Brokers log each refusal, so what was refused is asked for less often. */
const deniedMillis = 30_000;

/**
 * Returns an element that shows a reply, and asks again every two seconds while the tab is visible.
 * Through an outage it keeps the last reply, dimmed, under the error.
 * @template Reply
 * @param {AbortSignal} signal
 * @param {string} path
 * @param {() => import('./api.js').Query} query
 * @param {(reply: Reply) => import('./dom.js').Child} render
 * @param {{quiet?: boolean}} options  A quiet one leaves its errors to another on the page.
 */
export function live(signal, path, query, render, {quiet = false} = {}) {
  const trouble = h('div');
  const content = h('div', {class: 'content', 'aria-busy': 'true'});
  let timer = 0;
  let asking = new AbortController();

  function stop() {
    clearTimeout(timer);
    asking.abort();
  }

  async function ask() {
    stop();
    const own = (asking = new AbortController()).signal;
    let pauseMillis = intervalMillis;
    try {
      patch(content, render(await get(path, query(), own)));
      patch(trouble);
      content.classList.remove('stale');
    } catch (error) {
      if (own.aborted) return;
      patch(trouble, !quiet && problem(error));
      if (error instanceof Problem && [400, 403, 404].includes(error.status)) patch(content);
      if (error instanceof Problem && error.status === 403) pauseMillis = deniedMillis;
      content.classList.add('stale');
    }
    content.removeAttribute('aria-busy');
    if (!document.hidden && !own.aborted) timer = setTimeout(ask, pauseMillis);
  }

  if (!signal.aborted) {
    addEventListener('refresh', ask, {signal});
    document.addEventListener('visibilitychange', () => document.hidden || ask(), {signal});
    signal.addEventListener('abort', stop);
    ask();
  }
  return h('div', {class: quiet ? 'live quiet' : 'live'}, trouble, content);
}
