// The form on each alarm: acknowledging, adding notes, and keeping drafts. A click or a draft must never
// reach another alarm than the one that it was meant for, however the list changes meanwhile.

import { ask, causeOf } from "./ask.js";

const KEEP_ORDER_MS = 15000;
const TIME_TO_NOTICE_MS = 700;
const NAME = "name";
const sending = new Set();
let lastSent = -Infinity;

const forms = () => [...document.querySelectorAll("form[data-alarm]")];
const draftKey = (form) => `draft ${form.dataset.alarm}`;

// Drafts last as long as the tab. A browser that refuses storage only loses them with the page.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function restoreDrafts() {
  withStorage((storage) => {
    for (const form of forms()) {
      for (const [field, key] of [[form.note, draftKey(form)], [form.by, NAME]]) {
        const text = storage.getItem(key) ?? "";
        if (field && field.value !== text) field.value = text;
      }
    }
  });
}

// While someone works in the list its cards keep their places, and new ones come last.
function keepOrder(fresh) {
  const list = fresh.getElementById("alarms");
  const isBusy = Date.now() - lastSent < KEEP_ORDER_MS || document.activeElement.matches("[data-alarm] :is(textarea, input)");
  if (!list || !isBusy) return;
  const shown = [...(document.getElementById("alarms")?.children ?? [])];
  list.prepend(...shown.map((card) => fresh.getElementById(card.id)).filter(Boolean));
}

// Call `change` to bring the page up to date with `fresh`. A button that has moved takes no click at first.
export function updatingAlarms(fresh, change) {
  const buttons = () => [...document.querySelectorAll("[data-alarm] button")];
  const before = new Map(buttons().map((button) => [button, button.getBoundingClientRect().top]));
  keepOrder(fresh);
  change();
  for (const button of buttons().filter((each) => each.getBoundingClientRect().top !== before.get(each))) {
    button.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, TIME_TO_NOTICE_MS);
  }
  restoreDrafts();
}

// For what must still be read after its card has left the list.
function announce(form, text) {
  document.getElementById("announcement")?.remove();
  const link = Object.assign(document.createElement("a"), { href: `/alarms/${form.dataset.alarm}`, textContent: form.dataset.name });
  const close = Object.assign(document.createElement("button"), { className: "plain", textContent: "Close" });
  const line = document.createElement("p");
  const box = Object.assign(document.createElement("div"), { id: "announcement", role: "alert" });
  close.addEventListener("click", () => box.remove());
  line.append(link, `: ${text}`);
  box.append(line, close);
  document.body.append(box);
}

async function send(form, action) {
  const [text, by, output] = [form.note.value, form.by?.value ?? "", form.querySelector("output")];
  const body = action === "notes" ? { text, by } : { note: text, by, escalations: Number(form.dataset.escalations) };
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  output.value = "";
  try {
    await ask(`/api/v1/alarms/${form.dataset.alarm}/${action}`, request);
  } catch (error) {
    // After a conflict the note is in the thread. After any other failure it stays here.
    if (error.status !== 409) return void (output.value = `Not saved. ${causeOf(error)}`);
    announce(form, `Not acknowledged by you. ${causeOf(error)}`);
  }
  if (form.note.value !== text) return;
  form.note.value = "";
  withStorage((storage) => storage.removeItem(draftKey(form)));
}

export function handleAlarms(refresh) {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.matches("[action='/logout']")) withStorage((storage) => storage.clear());
    if (!form.dataset.alarm) return;
    event.preventDefault();
    if (sending.has(form)) return;
    sending.add(form);
    lastSent = Date.now();
    await send(form, event.submitter.value);
    sending.delete(form);
    refresh();
  });
  document.addEventListener("click", (event) => {
    const isSecondOfDouble = event.detail > 1;
    if (isSecondOfDouble && event.target.matches("[data-alarm] button")) event.preventDefault();
  });
  document.addEventListener("input", ({ target }) => {
    if (!target.form?.dataset.alarm) return;
    withStorage((storage) => storage.setItem(target.name === "by" ? NAME : draftKey(target.form), target.value));
  });
  addEventListener("pageshow", restoreDrafts);
  restoreDrafts();
}
