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

/** @type {(state: import("framewire-view").ViewState) => string} */
function statusOf({ phase, control: { holder, isMine, isAsking, askers } }) {
  if (isMine) return askers.length > 0 ? `${askers[0].name} asks for control` : "You have control";
  if (!holder) return phase;
  return isAsking ? `Waiting for ${holder.name} to answer` : `${holder.name} has control`;
}

/** @type {(name: string, link: string) => HTMLElement} */
function tile(name, link) {
  const figure = document.createElement("figure");
  const caption = document.createElement("figcaption");
  const title = Object.assign(document.createElement("strong"), { textContent: name });
  const status = Object.assign(document.createElement("span"), { role: "status" });
  const button = Object.assign(document.createElement("button"), { hidden: true });
  const view = Object.assign(document.createElement("framewire-view"), { link, renewToken });
  /** Stays until the next request or the next holder. */
  let refusal = "";
  /** @type {number | undefined} */
  let holderId;

  function render() {
    const { holder, isOffered, isMine, isAsking } = view.state.control;
    if (holder?.id !== holderId) refusal = "";
    holderId = holder?.id;
    status.textContent = refusal || statusOf(view.state);
    button.hidden = !isOffered;
    if (isMine) button.textContent = "Give back";
    else if (isAsking) button.textContent = "Stop asking";
    else button.textContent = holder && holder.role !== "agent" ? "Ask for control" : "Take control";
  }

  view.addEventListener("statechange", render);
  view.addEventListener("refused", ({ detail: problem }) => {
    // Input that was in flight when control ended is refused too.
    if (problem.code !== "not_in_control") refusal = problem.message;
    render();
  });
  button.addEventListener("click", () => {
    const { isMine, isAsking } = view.state.control;
    refusal = "";
    view.requestControl(isMine || isAsking ? "give-back" : "ask");
  });
  caption.append(title, status, button);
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
