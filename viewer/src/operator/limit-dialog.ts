import { byId, setText } from "../page/dom.ts";
import { post } from "./api.ts";

/** Asks for a limit, and applies it. `target` is empty for the whole relay. */
export function askForLimit(title: string, target: Record<string, string>, onApplied: () => void): void {
  const dialog = byId("limit-dialog") as HTMLDialogElement;
  const form = byId("limit-form") as HTMLFormElement;
  form.reset();
  setText("limit-title", `Limit ${title}`);
  setText("limit-problem", "");
  form.onsubmit = async (event) => {
    const choice = (event.submitter as HTMLButtonElement).value;
    if (choice === "cancel") return;
    event.preventDefault();
    try {
      await post("limit", { ...target, ...(choice === "reset" ? { reset: true } : filledFields(form)) });
      dialog.close();
      onApplied();
    } catch (error) {
      setText("limit-problem", (error as Error).message);
    }
  };
  dialog.showModal();
}

export function filledFields(form: HTMLFormElement): Record<string, string> {
  const fields: Record<string, string> = {};
  new FormData(form).forEach((value, name) => {
    if (typeof value === "string" && value.trim()) fields[name] = value;
  });
  return fields;
}
