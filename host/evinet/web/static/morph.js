// Make a part of the page equal to a newer copy, touching only what differs, so that focus, selection,
// scrolling, typing and charts are left alone. Elements are matched by id, and the rest by position.

const FIELDS = "input:not([type=hidden], [data-kept]), textarea, select";

function isDraft(field) {
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}
const holdsDraft = (node) => node instanceof Element && [...node.querySelectorAll(FIELDS)].some(isDraft);
const isOwn = (element) => element.matches(".figure, output, [data-own]");

export function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (isOwn(old)) {
    if (fresh.ariaLabel) old.ariaLabel = fresh.ariaLabel;
  } else if (!(old.matches("form") && holdsDraft(old))) {
    // A form that is being filled in stays whole. An alarm's thus goes on naming what its writer had read.
    if (old.matches("details")) fresh.open = old.open;
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    morphChildren(old, fresh);
  }
}

function morphChildren(old, fresh) {
  const before = [...old.childNodes];
  const named = new Map(before.filter((node) => node.id).map((node) => [node.id, node]));
  const others = before.filter((node) => !node.id);
  const wanted = [...fresh.childNodes].map((node) => {
    const place = node.id ? -1 : others.findIndex((other) => other.nodeName === node.nodeName);
    const match = node.id ? named.get(node.id) : place >= 0 && others.splice(place, 1)[0];
    if (!match || match.nodeName !== node.nodeName) return node;
    morph(match, node);
    return match;
  });
  const kept = new Set(wanted);
  for (const node of before.filter((node) => !kept.has(node))) {
    if (!holdsDraft(node)) node.remove();
    else for (const output of node.querySelectorAll("output")) output.value ||= "This alarm has cleared, or left this list. Your note is not saved yet, and can still be added.";
  }
  let next = old.firstChild;
  for (const node of wanted) {
    while (next && !kept.has(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}
