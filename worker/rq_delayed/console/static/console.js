// Every page works without this. It adds live figures, local times and two shortcuts, and keeps what is typed.
"use strict";

const local = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
  hourCycle: "h23", timeZoneName: "short",
});

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = local.format(new Date(time.dateTime));
  }
}

// What has been typed or chosen, by form and field. A refresh may move a form, which rebuilds its fields.
const edits = new Map();
const FIELDS = "#content :is(input:not([type=hidden], [type=checkbox], [type=range]), select)";
const nameOf = (field) => `${field.form.getAttribute("action")} ${field.name}`;

document.addEventListener("input", ({ target }) => {
  if (target.matches(FIELDS)) edits.set(nameOf(target), target.value);
});

function keepingEdits(change) {
  const active = document.activeElement, focused = active?.matches(FIELDS) && nameOf(active);
  const { selectionStart, selectionEnd } = active ?? {};
  change();
  for (const field of document.querySelectorAll(FIELDS)) {
    const name = nameOf(field);
    if (edits.has(name) && field.value !== edits.get(name)) field.value = edits.get(name);
    if (name === focused && field !== document.activeElement) {
      field.focus({ preventScroll: true });
      field.setSelectionRange?.(selectionStart, selectionEnd);
    }
  }
}

// The server knows a repeated form by its ticket. So once a page has sent one, it keeps that ticket through a
// refresh, a reload and Back. The page that answers has a new one.
function keepTicket(root) {
  if (!history.state?.ticket) return;
  for (const field of root.querySelectorAll("[name=ticket]")) field.value = history.state.ticket;
}

document.addEventListener("submit", ({ target }) => {
  const ticket = target.elements.ticket?.value;
  if (ticket) history.replaceState({ ticket }, "");
  keepTicket(document);
});

// Changes only what differs, so that focus, typed text and selected text stay. An element with another
// `data-key` is replaced, so that a focused button never comes to act on something else.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const isAnother = shown.nodeName !== fresh.nodeName || shown.dataset?.key !== fresh.dataset?.key;
  if (isAnother || shown.getAttribute?.("name") !== fresh.getAttribute?.("name")) return shown.replaceWith(fresh);
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.nodeValue = fresh.nodeValue);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const old = [...shown.childNodes], wanted = [...fresh.childNodes];
  wanted.forEach((child, place) => (old[place] ? update(old[place], child) : shown.append(child)));
  for (const child of old.slice(wanted.length)) child.remove();
}

function showOffline(cause) {
  const notice = document.getElementById("offline");
  if (notice.firstChild.textContent !== cause) notice.firstChild.textContent = cause;
  notice.hidden = false;
}

async function refresh() {
  try {
    const reply = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(20000) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const content = page.getElementById("content"); // A proxy's error page has none, which throws.
    if (reply.status === 503 && (edits.size || document.activeElement?.matches(FIELDS))) {
      return showOffline(content.querySelector("h1").textContent); // The form stays, to be typed in.
    }
    showLocalTimes(content);
    keepTicket(content);
    document.title = page.title;
    keepingEdits(() => update(document.getElementById("content"), content));
    document.getElementById("offline").hidden = true;
  } catch {
    showOffline("The console doesn't answer");
  }
}

async function keepFresh() {
  for (let seconds; (seconds = document.getElementById("content").dataset.refresh); ) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!document.hidden) await refresh();
  }
}

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (search && event.key === "/" && !event.target.matches("input:not([type=checkbox], [type=range]), select")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all]")) {
    for (const box of target.form.querySelectorAll("[name=job]")) box.checked = target.checked;
  }
});

// A change of all jobs takes the filters as the fields show them, whether or not Filter has been pressed.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches("[data-takes-filters]")) return;
  for (const { name, value } of document.querySelectorAll("#filters :is(input:not([type=hidden]), select)")) {
    if (value.trim()) formData.set(name, value);
    else formData.delete(name);
  }
}, { capture: true });

// The second click of a double click may land on the next page, whose forms have a new ticket.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
});

showLocalTimes(document);
keepTicket(document);
keepFresh();
