// Makes the page match a fresh copy by changing as little as possible, so that a selection, the
// focus and whatever is being typed all stay.

function keyOf(node) {
  return node.id || [node.nodeName, node.classList?.[0], node.dataset?.action].join(" ");
}

function holdsSelection(node) {
  const { isCollapsed, anchorNode, focusNode } = getSelection();
  return !isCollapsed && (node.contains(anchorNode) || node.contains(focusNode));
}

function holdsDraft(element) {
  const fields = [...element.querySelectorAll("input, textarea")];
  return fields.some((field) => field.value !== field.defaultValue);
}

// Replaces only the part that differs, since that keeps a selection in the rest.
function mergeText(node, text) {
  const old = node.data;
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  let end = 0;
  while (start < shorter && old[start] === text[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

function mergeAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

// What is still in use stays, marked as gone, until the person has finished with it.
function retire(node) {
  const isInUse = node instanceof Element && (holdsDraft(node) || (node.id && holdsSelection(node)));
  if (isInUse) node.dataset.gone = "";
  else node.remove();
}

function mergeChildren(parent, fresh) {
  const unmatched = new Map();
  for (const node of parent.childNodes) {
    const key = keyOf(node);
    if (!unmatched.has(key)) unmatched.set(key, []);
    unmatched.get(key).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  const gone = new Set([...unmatched.values()].flat());
  gone.forEach(retire);

  // Moving a node would drop its focus and selection, so the others move around one that has any.
  let place = parent.firstChild;
  for (const [old, wanted] of pairs) {
    while (gone.has(place)) place = place.nextSibling;
    if (old && old !== place && (old.contains(document.activeElement) || holdsSelection(old))) {
      const passed = [];
      for (; place !== old; place = place.nextSibling) passed.push(place);
      old.after(...passed);
    }
    if (old === place) place = old.nextSibling;
    else parent.insertBefore(old ?? wanted, place);
    if (old) merge(old, wanted);
  }
}

export function merge(node, fresh) {
  if (node.isEqualNode(fresh) || fresh.dataset?.keep === "") return;
  if (node instanceof Text) return mergeText(node, fresh.data);
  mergeAttributes(node, fresh);
  mergeChildren(node, fresh);
}
