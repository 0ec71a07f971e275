// Keeps the page up to date by asking the server to draw it again, and sends its forms to the API.

const $ = (selector) => document.querySelector(selector);
const followed = () => [...document.querySelectorAll("[data-follow]")];
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40;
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
    if (name === "open" || name === "tabindex" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const plain = [...old.childNodes].filter((child) => !child.id);
  const wanted = [...fresh.childNodes].map((child) => {
    const at = child.id ? -1 : plain.findIndex((each) => each.nodeName === child.nodeName);
    const match = at < 0 ? named.get(child.id) : plain.splice(at, 1)[0];
    named.delete(child.id);
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...named.values(), ...plain]) child.remove();
  let place = old.firstChild;
  for (const child of wanted) {
    // To move what has the focus would take that away, so the others move around it.
    if (child === place || child.contains(document.activeElement)) place = child.nextSibling;
    else old.insertBefore(child, place);
  }
}

// Where the focused element goes, the focus passes to its successor, as from Pause to Resume, or else to what held it.
// It never passes to another card's button, which a second Enter would press unread.
function keepingFocus(change) {
  const around = [];
  for (let each = document.activeElement; each; each = each.parentElement) around.push(each);
  change();
  const kept = around.find((each) => each.isConnected);
  if (!kept || kept === around[0]) return;
  const successor = kept.matches(".top > .actions") && kept.querySelector("button, summary");
  if (!successor) kept.tabIndex = -1;
  (successor || kept).focus({ preventScroll: true });
}

// The page's address, with the place of each part that is being read, so that the server does not move on from it.
function address() {
  const url = new URL(location.href);
  for (const part of document.querySelectorAll("[data-keep]")) {
    if (!("follow" in part.dataset && isAtEnd(part))) url.searchParams.set(...part.dataset.keep.split("="));
  }
  return url.href;
}

const cardIds = () => [...document.querySelectorAll(".call")].map((card) => card.id);
let drawing = null;
let stale = false;

// Resolves once the page is up to date.
function refresh() {
  stale = true;
  return new Promise((resolve) => {
    waiting.push(resolve);
    drawing ??= draw();
  });
}

let waiting = [];

async function draw() {
  while (stale) {
    stale = false;
    const [began, served] = [performance.now(), waiting];
    waiting = [];
    try {
      const asked = address();
      const answer = await fetch(asked, { headers: { Accept: "text/html" } });
      if (answer.status === 401) return location.reload();
      if (answer.status >= 500) throw new Error(answer.statusText);
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      // The person has scrolled back since it was asked for.
      if (asked !== address()) {
        stale = true;
        waiting.push(...served);
        continue;
      }
      const atEnd = followed().filter(isAtEnd);
      const cards = cardIds();
      // A box that is moved in the page starts from its top again.
      const places = followed().map((box) => [box, box.scrollTop]);
      keepingFocus(() => morph($("main"), fresh.querySelector("main")));
      for (const [box, top] of places) if (!box.scrollTop) box.scrollTop = top;
      // A card that has moved may now be under a finger that was meant for another.
      if (cards.some((id, place) => id !== cardIds()[place])) holdButtons(settled());
      showHeld();
      atEnd.forEach(scrollToEnd);
      document.title = fresh.title;
      $("#offline").hidden = true;
    } catch {
      $("#offline").hidden = false;
      setTimeout(refresh, 2000);
      stale = false;
    }
    served.forEach((resolve) => resolve());
    // However busy the fleet is, one page takes no more than a quarter of the server's time.
    await new Promise((resolve) => setTimeout(resolve, Math.min(3 * (performance.now() - began), 2000)));
  }
  drawing = null;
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

function toast(text, confirms = false) {
  $("#toast").className = confirms ? "confirms" : "";
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 12000);
}

// Puts a mistake beneath the field that it is in, and takes any earlier one away. Gives false if it is in no field.
function markField(form, { field, error }) {
  $("#mistake")?.remove();
  for (const each of form.elements) each.ariaInvalid = each.ariaDescribedByElements = null;
  const input = field && form.elements[field];
  if (!input) return false;
  const said = { id: "mistake", className: "ink stuck", role: "alert", textContent: error };
  input.closest("label").after(Object.assign(document.createElement("p"), said));
  input.ariaInvalid = "true";
  input.ariaDescribedByElements = [$("#mistake")];
  input.focus();
  return true;
}

// No button works while an action is under way, nor just after the page has changed: the second press of a double
// tap would meet whatever has taken the first one's place.
let holds = 0;
const settled = () => new Promise((resolve) => setTimeout(resolve, 700));

function showHeld() {
  for (const button of document.querySelectorAll("[data-api] button")) button.ariaDisabled = holds ? "true" : null;
}

async function holdButtons(until) {
  holds++;
  showHeld();
  await until;
  holds--;
  showHeld();
}

async function send(form) {
  const body = {};
  for (const [name, value] of new FormData(form)) {
    const [outer, inner] = name.split(".");
    const sent = form.elements[name].type === "number" ? Number(value) : value;
    if (value) body[outer] = inner ? { ...body[outer], [inner]: sent } : sent;
  }
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(form.action, request);
  const result = await answer.json();
  const isMarked = markField(form, result);
  if (answer.ok && "opens" in form.dataset) {
    sessionStorage.setItem("said", result.message ?? "The job is queued.");
    location.assign(`/sessions/${result.id}`);
  } else {
    toast(isMarked ? "" : answer.ok ? result.message : result.error, answer.ok);
    if (document.body.dataset.events) await refresh();
  }
  if (answer.ok) await settled();
}

// The form with the person's own fix or cap, if they have typed one and then pressed the plain button beside it.
function withEdits(form) {
  const own = form.closest(".call")?.querySelector('[name="modified_action.fix"], .raising input');
  return own && own.form.action === form.action && own.value !== own.defaultValue ? own.form : form;
}

document.addEventListener("submit", (event) => {
  if (!("api" in event.target.dataset)) return;
  event.preventDefault();
  const form = withEdits(event.target);
  if (holds || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const blank = [...form.querySelectorAll("[required]")].find((field) => !field.value.trim());
  if (blank) {
    blank.closest("details")?.setAttribute("open", "");
    blank.focus();
    return toast("That is blank, so nothing was sent.");
  }
  holdButtons(send(form).catch(() => toast("The server did not answer. Look at the page before you try again.")));
});

// The second click of a double click may also land on a link.
document.addEventListener("click", (event) => holds && event.detail > 1 && event.preventDefault());

toast(sessionStorage.getItem("said") ?? "", true);
sessionStorage.removeItem("said");

function logInByLink() {
  if (location.pathname !== "/login" || !location.hash) return;
  $("#login").elements.token.value = decodeURIComponent(location.hash.slice(1));
  history.replaceState(null, "", "/login");
  $("#login").submit();
}

logInByLink();
// In a tab that is at /login already, the link changes only the fragment, and loads nothing.
window.addEventListener("hashchange", logInByLink);
// The redirect that follows a login keeps the fragment of the form's address.
if ($("#login")) $("#login").action += location.hash;
document.addEventListener("click", (event) => {
  const link = event.target.closest("#files a");
  if (link) $(link.hash).open = true;
});
followed().forEach(scrollToEnd);
if (document.body.dataset.events) {
  listen();
  document.addEventListener("visibilitychange", listen);
  // Times, queues and spending move without an event.
  setInterval(() => document.hidden || (events.readyState === EventSource.CLOSED ? listen() : refresh()), 5000);
}
