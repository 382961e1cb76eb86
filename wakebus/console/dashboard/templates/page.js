// Fetches the page again and again, and swaps in the parts that changed.
const PAUSE_MS = 2000;
const PATIENCE_MS = 30000;

function swapIn(fresh) {
  document.title = fresh.title;
  const main = document.querySelector("main");
  const parts = [...fresh.querySelector("main").children];
  if (parts.length !== main.children.length) return main.replaceChildren(...parts);
  const selection = getSelection();
  for (const [place, old] of [...main.children].entries()) {
    const isInUse = !selection.isCollapsed && old.contains(selection.anchorNode);
    if (old.isEqualNode(parts[place]) || (isInUse && !old.matches(".verdict"))) continue;
    const focused = old.contains(document.activeElement) && document.activeElement.href;
    old.replaceWith(parts[place]);
    [...parts[place].querySelectorAll("a")]
      .find((link) => link.href === focused)
      ?.focus({ preventScroll: true });
  }
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    swapIn(fresh);
    document.querySelector("#updated").replaceWith(fresh.querySelector("#updated"));
    document.body.classList.remove("stale");
  } catch {
    document.body.classList.add("stale");
    document.title = "Out of date · wakebus";
  }
  setTimeout(refresh, PAUSE_MS);
}

setTimeout(refresh, PAUSE_MS);
