import type { Renewal } from "../commands.ts";
import { MAX_TOKEN } from "../link.ts";

/** Asks the host, whose code may do anything. */
export async function renewal(ask: () => unknown): Promise<Renewal> {
  try {
    const answer = await ask();
    if (answer === null) return { token: null };
    const token = typeof answer === "string" ? answer.trim() : "";
    const isToken = token.length <= MAX_TOKEN && /^[\w-]+\.[\w-]+\.[\w-]+$/.test(token);
    return isToken ? { token } : { failure: "what `renewToken` gave is not one" };
  } catch (error) {
    return { failure: (error instanceof Error ? error.message : String(error)).replace(/\.$/, "") };
  }
}
