// Fetches the page again and again, and replaces the parts that have changed.
const main = document.querySelector("main");
const received = new Map([...main.children].map((part) => [part.id, part.outerHTML]));
const folds = new Map();

main.addEventListener("click", (event) => {
  const node = event.target.closest("summary")?.parentElement;
  if (node) folds.set(node.id, !node.open);
});

function replace(old, fresh) {
  const scrolled = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  const focused = old.contains(document.activeElement) && document.activeElement.parentElement.id;
  for (const node of fresh.querySelectorAll("details")) node.open = folds.get(node.id) ?? node.open;
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, at) => box.scrollTo(...(scrolled[at] ?? [0, 0])));
  if (focused) document.getElementById(focused)?.firstElementChild.focus({ preventScroll: true });
}

async function refresh() {
  const text = await (await fetch(location.href, { signal: AbortSignal.timeout(30000) })).text();
  const parts = [...new DOMParser().parseFromString(text, "text/html").querySelector("main").children];
  const sameParts = parts.map((part) => part.id).join() === [...received.keys()].join();
  if (!sameParts) {
    received.clear();
    main.replaceChildren(...parts.map((part) => part.cloneNode()));
  }
  for (const part of parts) {
    const old = document.getElementById(part.id);
    const selection = getSelection();
    const beingCopied = !selection.isCollapsed && old.contains(selection.anchorNode);
    if (received.get(part.id) !== part.outerHTML && !beingCopied) {
      received.set(part.id, part.outerHTML);
      replace(old, part);
    }
  }
}

function sayStale() {
  const warning = Object.assign(document.createElement("p"), { role: "alert" });
  warning.textContent = "`stormtree dashboard` does not answer, so these figures are out of date.";
  document.getElementById("warnings").replaceChildren(warning);
  received.set("warnings", "");
}

async function keepFresh() {
  if (!document.hidden) await refresh().catch(sayStale);
  setTimeout(keepFresh, 2000);
}
setTimeout(keepFresh, 2000);
