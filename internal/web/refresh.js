// Keeps an open tab up to date. Unlike a reload, it keeps the folds as they are, and says when the server is gone.
let shown;

async function refresh() {
  if (document.hidden || !getSelection().isCollapsed) return;
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(60_000) });
    const text = await response.text();
    offline.hidden = response.ok;
    if (!response.ok || text === shown) return;
    shown = text;
    const next = new DOMParser().parseFromString(text, "text/html");
    for (const fold of document.querySelectorAll("details[id]")) {
      next.getElementById(fold.id)?.toggleAttribute("open", fold.open);
    }
    for (const part of ["nav", "main"]) document.querySelector(part).replaceWith(next.querySelector(part));
    document.title = next.title;
  } catch {
    offline.hidden = false;
  }
}

setInterval(refresh, 10_000);
document.addEventListener("visibilitychange", refresh);
