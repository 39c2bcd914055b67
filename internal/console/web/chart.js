import {h, patch, svg} from './dom.js';
import {bytes, clock, count, rate, rough} from './format.js';
import {live} from './live.js';
import {card, muted} from './widgets.js';

/** @typedef {import('./types.js').Flow} Flow */
/** @typedef {import('./types.js').Backlog} Backlog */

/** A plot that has just begun spans this much, and grows to the five minutes that the server keeps. */
const leastSpanMillis = 10_000;

/**
 * The lowest round number that is not below the values, and whose half is round too.
 * @param {number[]} values
 */
function ceiling(values) {
  const highest = Math.max(2, ...values);
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find(step => step * power >= highest) ?? 10);
}

/** @param {number[][]} points x and y, from 0 to 100 */
function curve(points) {
  const line = `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}`;
  return [svg('path', {class: 'area', d: `${line}V100H${points[0][0].toFixed(2)}Z`}), svg('path', {class: 'line', d: line})];
}

const stretched = {viewBox: '0 0 100 100', preserveAspectRatio: 'none'};

/**
 * @param {number[]} values
 * @param {'flow' | 'lag'} kind
 */
export function sparkline(values, kind) {
  const highest = Math.max(...values);
  return svg('svg', {...stretched, class: `spark ${kind}`, 'aria-hidden': 'true'},
    values.length > 1 && highest > 0 && curve(values.map((value, i) => [(100 * i) / (values.length - 1), 100 - (95 * value) / highest])));
}

/**
 * @param {number[]} times
 * @param {number[]} values
 * @param {(i: number) => string} describe
 * @param {'flow' | 'lag'} kind
 */
function chart(times, values, describe, kind) {
  if (times.length < 2) return h('div', {class: 'chart waiting'}, muted('Taking the first readings…'));
  const last = times[times.length - 1];
  const first = Math.min(times[0], last - leastSpanMillis);
  const top = ceiling(values);
  const points = times.map((time, i) => [(100 * (time - first)) / (last - first), 100 - (100 * values[i]) / top]);

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function point({currentTarget, clientX, type}) {
    const box = currentTarget.getBoundingClientRect();
    const distances = points.map(([x]) => Math.abs(x - (100 * (clientX - box.left)) / box.width));
    const i = distances.indexOf(Math.min(...distances));
    const [x, y] = points[i].map(share => `${share}%`);
    const left = points[i][0] < 50;
    patch(/** @type {Element} */ (currentTarget.querySelector('[data-own]')), type === 'pointermove' && [
      svg('line', {class: 'cursor', x1: x, x2: x, y1: 0, y2: '100%'}),
      svg('circle', {cx: x, cy: y, r: 4}),
      svg('text', {class: 'readout', x, y: 14, dx: left ? 8 : -8, 'text-anchor': left ? 'start' : 'end'}, `${clock(times[i])} · ${describe(i)}`),
    ]);
  }

  return h('div', {class: `chart ${kind}`},
    svg('svg', {role: 'img', 'aria-label': `Since ${clock(times[0])}; now ${describe(times.length - 1)}`, onpointermove: point, onpointerleave: point},
      [0, 50, 100].map(y => [
        svg('line', {x1: 0, x2: '100%', y1: `${y}%`, y2: `${y}%`}),
        svg('text', {x: -8, y: `${y}%`, dy: 4, 'text-anchor': 'end'}, rough(top * (1 - y / 100))),
      ]),
      ['start', 'middle', 'end'].map((anchor, i) => svg('text', {x: `${50 * i}%`, y: '100%', dy: 18, 'text-anchor': anchor}, clock(first + ((last - first) * i) / 2))),
      svg('svg', stretched, curve(points)),
      svg('g', {'data-own': true})));
}

/**
 * @param {AbortSignal} signal
 * @param {string} [topic] all but the internal ones, if absent
 */
export const throughputCard = (signal, topic) => live(signal, 'throughput', () => ({topic}),
  (/** @type {import('./types.js').Plot<Flow>} */ {times, points}) => {
    const now = points[points.length - 1];
    return card('Records written', now && [h('b', {}, rate(now.records)), muted(`${bytes(now.bytes)}/s`)],
      chart(times ?? [], points.map(p => p.records), i => `${rate(points[i].records)} · ${bytes(points[i].bytes)}/s`, 'flow'));
  }, {quiet: true});

/**
 * @param {string} title
 * @param {string} verb what the rate counts
 * @param {import('./types.js').Plot<Backlog>} plot
 */
export function backlogCard(title, verb, {times, points}) {
  const now = points[points.length - 1];
  /** @param {Backlog} p */
  const lag = p => (Number.isSafeInteger(p.lag) ? count(p.lag) : rough(p.lag));
  return card(title, now && [h('b', {}, lag(now)), muted(`${rate(now.records)} ${verb}`)],
    chart(times ?? [], points.map(p => p.lag), i => `${lag(points[i])} behind`, 'lag'));
}

/**
 * @param {AbortSignal} signal
 * @param {string} [group] the sum of all, if absent
 */
export const lagCard = (signal, group) => live(signal, 'lag', () => ({group}),
  (/** @type {import('./types.js').Plot<Backlog>} */ plot) => backlogCard(group ? 'Lag' : 'Lag of all groups', 'committed', plot), {quiet: true});
