import type { FramewireView } from "../../element/view.ts";
import { problemOf } from "../../problems.ts";
import { hasChannel } from "../../state.ts";
import { parseJson, TEACH, TEACHING } from "../../wire/teach.ts";
import { byId, setText } from "../dom.ts";
import { focusRemote } from "../focus.ts";
import { follow } from "../follow.ts";
import { escapeHidden } from "../format.ts";
import type { ShowToast } from "../toast.ts";
import { type Answer, connectCalls } from "./calls.ts";

interface Status {
  readonly recording: { title: string; by: string; steps: number; notice: string } | null;
  readonly finished: Answer<{ id: string }> | null;
}

/**
 * The start of a demonstration, and the strip that every viewer sees during it. `onFinished` gets its id, which is empty
 * unless it is this viewer's own and was kept.
 */
export function setUpStrip(view: FramewireView, showToast: ShowToast, onFinished: (id: string) => void): void {
  const call = connectCalls(view, TEACH);
  const dialog = byId("teach-dialog") as HTMLDialogElement;
  const title = byId("teach-title") as HTMLInputElement;
  let recording: Status["recording"] = null;
  let isMine = false;
  const report = (error: unknown) => showToast(problemOf(error));

  function render(): void {
    byId("teaching").hidden = !recording;
    byId("teaching-buttons").hidden = !isMine;
    const steps = recording?.steps === 1 ? "1 step" : `${recording?.steps} steps`;
    setText(
      "teaching-text",
      recording ? escapeHidden(`${recording.by} is teaching “${recording.title}”: ${steps}`) : "",
    );
    setText("teaching-notice", escapeHidden(recording?.notice ?? ""));
  }

  follow(view, TEACHING, (data) => {
    const status = data && parseJson<Status>(data);
    const finished = recording && !status?.recording ? status?.finished : null;
    // Only the holder of control can be recording.
    if (!recording) isMine = view.state.control.isMine && hasChannel(view.state, TEACH);
    recording = status?.recording ?? null;
    if (finished && "problem" in finished && isMine) showToast(finished.problem, () => true);
    if (finished && "result" in finished) onFinished(isMine ? finished.result.id : "");
    render();
  });

  byId("teach").addEventListener("click", () => {
    if (!view.state.control.isMine) {
      // The node gives the reason.
      call({ call: "start", title: "" }).catch(report);
      return;
    }
    title.value = "";
    dialog.returnValue = "";
    dialog.showModal();
  });
  dialog.addEventListener("close", () => {
    if (dialog.returnValue === "start")
      call({ call: "start", title: title.value }).then(() => focusRemote(view), report);
  });
  byId("teach-finish").addEventListener("click", () => {
    call<{ id: string }>({ call: "finish" }).then(({ id }) => {
      if (!id) showToast({ message: "Nothing was done, so nothing is kept.", hint: "" }, () => true);
    }, report);
  });
  byId("teach-discard").addEventListener("click", () => call({ call: "discard" }).catch(report));
}
