import type { FramewireView } from "../element/view.ts";
import { encodeDecline, HELP, type HelpRequest, parseHelp } from "../wire/agent.ts";
import { byId, setText } from "./dom.ts";
import { follow } from "./follow.ts";
import { escapeHidden } from "./format.ts";
import { Prompt } from "./prompt.ts";

/** An agent's request for help, which stays in view while a person does it. Returns who is waiting for an answer. */
export function setUpHelp(view: FramewireView, onChange: () => void): () => string | null {
  const prompt = new Prompt("assist");
  let request: HelpRequest | null = null;

  function render(): void {
    const { isMine, isOffered, holder } = view.state.control;
    const isUnanswered = holder === null || holder.role === "agent";
    prompt.show(request?.number ?? null);
    setText("assist-text", request ? `${request.by.name} asks: ${escapeHidden(request.text)}` : "");
    byId("assist-take").hidden = !isOffered || !isUnanswered;
    byId("assist-done").hidden = !isMine;
    byId("assist-decline").hidden = !isOffered || !isUnanswered;
  }

  follow(view, HELP, (data) => {
    request = data && parseHelp(data);
    if (request?.isDeclined) request = null;
    render();
    onChange();
  });
  view.addEventListener("statechange", render);
  prompt.onClick("assist-take", () => view.requestControl("ask"));
  prompt.onClick("assist-done", () => view.requestControl("give-back"));
  prompt.onClick("assist-decline", (number) => view.send(HELP, encodeDecline(number)));
  return () => (request && !view.state.control.isMine ? request.by.name : null);
}
