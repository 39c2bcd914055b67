// All of the page is made by h, in which a string is always a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Array<Leaf | Array<Leaf | Leaf[]>>} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

const events = ['onclick', 'onpointermove', 'onpointerleave'];

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodesOf(children) {
  return children.flat(3).flatMap(child => {
    if (child instanceof Node) return [child];
    return child === false || child == null || child === '' ? [] : [document.createTextNode(String(child))];
  });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Reflect.set(element, name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Makes parent's children equal to these by changing only what differs, so that focus,
 * selection and scrolling outlive a refresh. An element marked data-own is left as it is.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const old = [...parent.childNodes];
  const fresh = nodesOf(children);
  fresh.forEach((node, i) => (i < old.length ? morph(old[i], node) : parent.append(node)));
  old.slice(fresh.length).forEach(node => node.remove());
}

/**
 * @param {ChildNode} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!(old.hasAttribute('data-own') && fresh.hasAttribute('data-own'))) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of events) Reflect.set(old, name, Reflect.get(fresh, name));
    patch(old, [...fresh.childNodes]);
  }
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
