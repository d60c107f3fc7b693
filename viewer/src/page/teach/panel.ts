import type { FramewireView } from "../../element/view.ts";
import { optionOf } from "../../link.ts";
import { problemOf } from "../../problems.ts";
import { hasChannel } from "../../state.ts";
import { SKILLS } from "../../wire/teach.ts";
import { byId, create, setText } from "../dom.ts";
import { escapeHidden, formatAge } from "../format.ts";
import { setUpPanel } from "../panel.ts";
import type { ShowToast } from "../toast.ts";
import { connectCalls } from "./calls.ts";
import { setUpReview } from "./review.ts";
import { setUpStrip } from "./strip.ts";
import type { Listing } from "./types.ts";

function row(title: string, detail: string, verb: string, act: () => void): HTMLElement {
  const text = create("div");
  text.append(
    create("b", { textContent: escapeHidden(title) }),
    create("small", { textContent: escapeHidden(detail) }),
  );
  const item = create("li");
  item.append(text, create("button", { type: "button", className: "worded", textContent: verb, onclick: act }));
  return item;
}

/** The panel of the skills, and of the demonstrations that wait for review. */
export function setUpSkills(view: FramewireView, showToast: ShowToast): void {
  const call = connectCalls(view, SKILLS);
  const panel = byId("skills-panel");
  const report = (error: unknown) => showToast(problemOf(error));
  const openReview = setUpReview(call, showToast, () => void refresh());
  /** The player leads here with this option. */
  let requested = optionOf(location.hash, "review");

  function review(id: string): void {
    setOpen(false);
    openReview(id).catch(report);
  }

  function remove(name: string): void {
    if (confirm(`Remove the skill ${name}?`)) call({ call: "remove", name }).then(refresh, report);
  }

  async function refresh(): Promise<void> {
    if (panel.hidden) return;
    try {
      const { skills, demonstrations } = await call<Listing>({ call: "list" });
      const age = (time: number) => formatAge(Math.max(0, Date.now() / 1000 - time));
      byId("skills-list").replaceChildren(
        ...demonstrations.map(({ id, title, by, time }) =>
          row(title, `Shown by ${by}, ${age(time)}`, "Review", () => review(id)),
        ),
        ...skills.map(({ name, description }) => row(name, description, "Remove", () => remove(name))),
      );
      setText(
        "skills-note",
        skills.length + demonstrations.length > 0 ? "" : "Show a task once, and an agent can run it.",
      );
    } catch (error) {
      setText("skills-note", problemOf(error).message);
    }
  }

  const setOpen = setUpPanel("skills", () => void refresh());
  setUpStrip(view, showToast, (id) => (id ? review(id) : void refresh()));
  byId("teach-dialog").addEventListener("close", () => setOpen(false));
  view.addEventListener("statechange", () => {
    const isOffered = hasChannel(view.state, SKILLS);
    byId("skills").hidden = !isOffered && panel.hidden;
    if (!isOffered || !requested) return;
    review(requested);
    requested = "";
  });
}
