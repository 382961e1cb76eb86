// Keeps the page fresh, and sends what its buttons and forms ask for.
import { merge } from "./merge.js";

const PAUSE_MS = 2000;
const HIDDEN_PAUSE_MS = 15000;
const PATIENCE_MS = 30000;
const REACTION_MS = 700;

const page = document.querySelector("#page");
const toast = document.querySelector("#toast");
const sending = new Set();
const displacedAt = new WeakMap();
let pressedAt = -Infinity;
let latestRefresh = 0;
let refreshTimer, toastTimer;

// The cookie holds the token now. In the address it would end up in bookmarks and screenshots.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

function tell(message, isBad = false) {
  toast.textContent = message;
  toast.className = isBad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), isBad ? 12000 : 4000);
}

// A click is lost if its target moves between the press and the release.
async function waitForRelease() {
  while (performance.now() - pressedAt < PATIENCE_MS) {
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

function topsOf(elements) {
  return new Map([...elements].map((it) => [it, it.getBoundingClientRect().top]));
}

// Not every browser keeps the reader's place when something above it changes height.
function keepingPlace(change) {
  const inView = [...page.querySelectorAll("main [id]")].filter((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return scrollY > 0 && bottom > 0 && top < innerHeight;
  });
  // The best mark is the field being typed in, then the first small part, then a larger one.
  const tops = topsOf([
    ...inView.filter((it) => it === document.activeElement),
    ...inView.filter((it) => !it.querySelector("[id]")),
    ...inView.reverse(),
  ]);
  change();
  const [mark, top] = [...tops].find(([element]) => element.isConnected) ?? [];
  if (mark) scrollBy(0, mark.getBoundingClientRect().top - top);
}

// A person who was aiming at one approval must not hit another that has taken its place.
function notingDisplaced(change) {
  const approvals = () => topsOf(page.querySelectorAll("[id^=need-approval] > .row"));
  const before = approvals();
  change();
  for (const [row, top] of approvals()) {
    if ([...before].some(([other, was]) => other !== row && Math.abs(was - top) < 48)) {
      displacedAt.set(row.parentNode, performance.now());
    }
  }
}

async function fetchPage() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(page.dataset.source || location.href, { signal });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  return fresh.querySelector("#page") && fresh; // A proxy's error page has none.
}

async function refresh({ isExpected = false } = {}) {
  clearTimeout(refreshTimer);
  const turn = ++latestRefresh;
  const began = performance.now();
  const fresh = await fetchPage().catch(() => null);
  const taken = performance.now() - began;
  await waitForRelease();
  if (turn !== latestRefresh) return;
  // A slow page, as on a very large bus, is fetched less often.
  const pause = Math.max(document.hidden ? HIDDEN_PAUSE_MS : PAUSE_MS, fresh ? 4 * taken : 0);
  refreshTimer = setTimeout(refresh, pause);

  document.title = fresh ? fresh.title : "Out of date · wakebus";
  const show = () =>
    keepingPlace(() => {
      document.querySelector("#lost").hidden = Boolean(fresh);
      if (fresh) merge(page, fresh.querySelector("#page"));
    });
  if (isExpected) show();
  else notingDisplaced(show);
}

async function act(control, fields = {}) {
  const { action, confirm: question } = control.dataset;
  if (performance.now() - displacedAt.get(control.closest("li")) < REACTION_MS) {
    return tell("The list has just changed, so nothing was sent. Check it, and press again.", true);
  }
  if (sending.has(control) || (question && !confirm(question))) return;
  sending.add(control);
  control.ariaBusy = "true";
  try {
    const response = await fetch("/actions", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...JSON.parse(action), ...fields }),
    });
    tell(await response.text(), !response.ok);
    if (response.ok) {
      const item = control.closest("li") ?? control.parentNode;
      item.querySelectorAll("form").forEach((form) => form.reset());
      getSelection().removeAllRanges();
      await refresh({ isExpected: true });
    }
  } catch {
    tell("The dashboard did not answer. Check whether that was done before you try again.", true);
  }
  control.ariaBusy = null;
  sending.delete(control);
}

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // The second half of a double click could land on the next item's button.
  if (button && event.detail > 1) event.preventDefault();
  else if (button?.dataset.action) act(button);
});
addEventListener("submit", (event) => {
  if (!event.target.dataset.action) return;
  event.preventDefault();
  act(event.target, Object.fromEntries(new FormData(event.target)));
});
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});
addEventListener("pointerdown", () => (pressedAt = performance.now()));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
  // A touch's click comes a moment after its release.
  addEventListener(name, () => (pressedAt = performance.now() - PATIENCE_MS + 100));
}
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refreshTimer = setTimeout(refresh, PAUSE_MS);
