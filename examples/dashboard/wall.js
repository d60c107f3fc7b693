// @ts-check

/** @type {Set<string>} */
const shown = new Set();
const notice = /** @type {HTMLElement} */ (document.getElementById("status"));

/** @type {import("framewire-view").RenewToken} */
async function renewToken(node) {
  const response = await fetch(`token/${encodeURIComponent(node)}`, { method: "POST" });
  if (response.status === 401) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** @type {(name: string, link: string) => HTMLElement} */
function tile(name, link) {
  const figure = document.createElement("figure");
  const caption = document.createElement("figcaption");
  const title = Object.assign(document.createElement("strong"), { textContent: name });
  const phase = document.createElement("span");
  const button = document.createElement("button");
  const view = Object.assign(document.createElement("framewire-view"), { link, renewToken });
  view.addEventListener("statechange", ({ detail: state }) => {
    phase.textContent = state.control.holder ? `${state.control.holder.name} has control` : state.phase;
    button.hidden = !state.control.isOffered;
    button.textContent = state.control.isMine ? "Give back" : "Take control";
  });
  view.addEventListener("refused", ({ detail: problem }) => {
    phase.textContent = problem.message;
  });
  button.addEventListener("click", () => view.requestControl(view.state.control.isMine ? "give-back" : "ask"));
  caption.append(title, phase, button);
  figure.append(view, caption);
  return figure;
}

async function listNodes() {
  try {
    const response = await fetch("nodes", { method: "POST" });
    if (!response.ok) throw new Error(await response.text());
    /** @type {Record<string, string>} */
    const links = await response.json();
    for (const [name, link] of Object.entries(links)) {
      if (shown.has(name)) continue;
      shown.add(name);
      document.getElementById("wall")?.append(tile(name, link));
    }
    notice.textContent = shown.size ? "" : "No node of this group has connected yet.";
  } catch (error) {
    notice.textContent = `The nodes cannot be listed: ${error instanceof Error ? error.message : error}`;
  }
  setTimeout(listNodes, 5000);
}

void listNodes();
