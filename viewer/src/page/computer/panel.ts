import type { FramewireView } from "../../element/view.ts";
import { hasChannel } from "../../state.ts";
import type { Bytes, Writer } from "../../wire/bytes.ts";
import {
  COMPUTER,
  COMPUTER_MANAGE,
  type ComputerStatus,
  computerCall,
  encodeComputerRequest,
  parseComputerReply,
  parseComputerStatus,
} from "../../wire/computer.ts";
import { byId, setText } from "../dom.ts";
import { follow } from "../follow.ts";
import { formatBytes, formatTime, UNKNOWN } from "../format.ts";
import { setUpPanel } from "../panel.ts";
import type { ShowToast } from "../toast.ts";
import { setUpCommands } from "./commands.ts";

const STATES = { asleep: "Asleep", waking: "Waking", awake: "Awake", unknown: UNKNOWN };
const HOMES = {
  local: "On this host only",
  saved: "Saved to storage",
  unsaved: "Saved to storage when it sleeps",
  unknown: UNKNOWN,
};

function showFacts(status: ComputerStatus): void {
  const { diskUsed, diskQuota, awakeSeconds, maxAwakeSeconds } = status;
  setText("computer-state", STATES[status.state]);
  setText("computer-disk", `${formatBytes(diskUsed)} of ${formatBytes(diskQuota)}`);
  Object.assign(byId("computer-meter"), { max: diskQuota, value: diskUsed });
  setText("computer-home", HOMES[status.home]);
  const cap = maxAwakeSeconds === null ? "" : ` of ${formatTime(maxAwakeSeconds * 1000)}`;
  setText("computer-time", formatTime(awakeSeconds * 1000) + cap);
  setText("reset-name", status.name);
}

/** The panel of a computer that sleeps and wakes, and the prompt that wakes it. */
export function setUpComputer(view: FramewireView, showToast: ShowToast): void {
  const panel = byId("computer-panel");
  const dialog = byId("reset-dialog") as HTMLDialogElement;
  const confirmation = byId("reset-confirmation") as HTMLInputElement;
  const browserOnly = byId("reset-browser") as HTMLInputElement;
  let status: ComputerStatus | null = null;
  /** The request that has no answer yet, and what to say once it has succeeded. */
  let pending: { id: number; request: Bytes; success: string } | null = null;
  let lastId = 0;

  function render(): void {
    const mayManage = hasChannel(view.state, COMPUTER_MANAGE);
    const isAsleep = status?.state === "asleep";
    document.documentElement.dataset.computer = status?.state ?? "";
    byId("computer").hidden = !status && panel.hidden;
    byId("computer-actions").hidden = !mayManage;
    byId("computer-wake").hidden = !isAsleep;
    byId("computer-sleep").hidden = isAsleep;
    byId("wake").hidden = !mayManage || !isAsleep || pending !== null;
    panel.ariaBusy = String(pending !== null);
    if (status) showFacts(status);
  }

  function send(): void {
    if (pending && hasChannel(view.state, COMPUTER_MANAGE)) view.send(COMPUTER_MANAGE, pending.request);
  }

  function ask(call: Writer, success = ""): void {
    pending = { id: ++lastId, request: encodeComputerRequest(lastId, call), success };
    send();
    render();
  }

  follow(view, COMPUTER_MANAGE, (data) => {
    const reply = data && parseComputerReply(data);
    if (!reply || reply.id !== pending?.id) return;
    if (reply.problem || pending.success)
      showToast(reply.problem ?? { message: pending.success, hint: "" }, () => true);
    pending = null;
    render();
  });
  follow(view, COMPUTER, (data) => {
    if (!data) return;
    status = parseComputerStatus(data);
    // A wake or a sleep connects the node anew, which loses answers. The supervisor carries a request out only once.
    send();
    render();
  });
  view.addEventListener("statechange", ({ detail: { transport } }) => {
    // On a later connection, it would count as a new request.
    if (transport === null) pending = null;
    render();
  });
  window.addEventListener("hashchange", () => {
    status = null;
    pending = null;
    render();
  });
  setUpPanel(
    "computer",
    setUpCommands(view, () => !panel.hidden),
  );

  for (const id of ["wake", "computer-wake"]) byId(id).addEventListener("click", () => ask(computerCall.wake()));
  byId("computer-sleep").addEventListener("click", () => ask(computerCall.sleep()));
  const checkConfirmation = () => {
    (byId("reset-submit") as HTMLButtonElement).disabled = confirmation.value.trim() !== status?.name;
  };
  confirmation.addEventListener("input", checkConfirmation);
  byId("computer-reset").addEventListener("click", () => {
    confirmation.form?.reset();
    checkConfirmation();
    dialog.returnValue = "";
    dialog.showModal();
  });
  dialog.addEventListener("close", () => {
    if (dialog.returnValue !== "reset") return;
    const success = browserOnly.checked ? "The browser's profile has been reset." : "The home has been reset.";
    ask(computerCall.reset(confirmation.value, browserOnly.checked), success);
  });
}
