// Makes what is on the page equal to a fresh drawing by changing only what differs,
// so that the reader's focus, selection and scroll stay where they are.

const handlers = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/**
 * Nodes of one kind can stand for each other, in their order.
 * @param {Node} node
 */
const kindOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;

/**
 * @param {Element} parent
 * @param {(Node | string)[]} children They are used up.
 */
export function patchChildren(parent, children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), kindOf);
  const wanted = children.map((child) => {
    const fresh = typeof child === "string" ? new Text(child) : child;
    const old = spare.get(kindOf(fresh))?.pop();
    return old ? patch(old, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) {
    unused.remove();
  }

  let next = parent.firstChild;
  for (const node of wanted) {
    // A node that is moved loses the focus, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    patchAttributes(old, fresh);
    patchChildren(old, [...fresh.childNodes]);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    for (const name of handlers) {
      Object.assign(old, { [name]: fresh[name] });
    }
  }
  return old;
}

/**
 * Whether a details element is open is the reader's choice.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      old.removeAttribute(name);
    } else {
      old.setAttribute(name, value);
    }
  }
}
