// Keeps the page up to date by asking the server to draw it again, and sends its forms to the API.

const $ = (selector) => document.querySelector(selector);
const followed = () => [...document.querySelectorAll("[data-follow]")];
const scrollToEnd = (box) => (box.scrollTop = box.scrollHeight);

// Changes only what differs, so that focus, selection, open folds and half-typed answers stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const named = child.id && [...old.children].find((each) => each.id === child.id);
    if (named) {
      // What stands before it goes, as moving it would take its focus.
      while (place !== named) [place] = [place.nextSibling, place.remove()];
    }
    if (named || (place && !child.id && !place.id && place.nodeName === child.nodeName)) {
      morph(place, child);
      place = place.nextSibling;
    } else old.insertBefore(child, place);
  }
  while (place) [place] = [place.nextSibling, place.remove()];
}

let drawing = false;
let stale = false;

async function refresh() {
  stale = true;
  if (drawing) return;
  drawing = true;
  while (stale) {
    stale = false;
    const began = performance.now();
    try {
      const answer = await fetch(location.href, { headers: { Accept: "text/html" } });
      if (answer.status === 401) return location.reload();
      if (answer.status >= 500) throw new Error(answer.statusText);
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      const atEnd = followed().filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40);
      morph($("main"), fresh.querySelector("main"));
      atEnd.forEach(scrollToEnd);
      document.title = fresh.title;
      $("#offline").hidden = true;
    } catch {
      $("#offline").hidden = false;
      setTimeout(refresh, 2000);
      stale = false;
    }
    // However busy the fleet is, one page takes no more than a quarter of the server's time.
    await new Promise((resolve) => setTimeout(resolve, Math.min(3 * (performance.now() - began), 2000)));
  }
  drawing = false;
}

let events;

// A browser has six connections for a server, so a tab that is out of sight gives its own back.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(document.body.dataset.events);
  for (const name of ["open", "message", "transcript", "error"]) events.addEventListener(name, refresh);
}

let toastTimer;

function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 12000);
}

async function send(form) {
  const body = {};
  for (const [name, value] of new FormData(form)) {
    const [outer, inner] = name.split(".");
    if (value) body[outer] = inner ? { ...body[outer], [inner]: value } : value;
  }
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(form.action, request);
  const result = await answer.json();
  toast(answer.ok ? "" : result.error);
  if (answer.ok && "opens" in form.dataset) location.assign(`/sessions/${result.id}`);
  else if (document.body.dataset.events) refresh();
}

const sending = new WeakSet();

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!("api" in form.dataset)) return;
  event.preventDefault();
  if (sending.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  sending.add(form);
  send(form)
    .catch(() => toast("The server did not answer. Look at the page before you try again."))
    .finally(() => sending.delete(form));
});

if (location.pathname === "/login" && location.hash) {
  $("#login").elements.token.value = decodeURIComponent(location.hash.slice(1));
  history.replaceState(null, "", "/login");
  $("#login").submit();
}
followed().forEach(scrollToEnd);
if (document.body.dataset.events) {
  listen();
  document.addEventListener("visibilitychange", listen);
  // Times, queues and spending move without an event.
  setInterval(() => document.hidden || (events.readyState === EventSource.CLOSED ? listen() : refresh()), 5000);
}
