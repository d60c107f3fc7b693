import type { RenewalResult } from "../commands.ts";
import { MAX_TOKEN_LENGTH } from "../link.ts";

/** Calls the host's function, which may throw or return anything. */
export async function callRenewToken(renew: () => unknown): Promise<RenewalResult> {
  try {
    const result = await renew();
    if (result === null) return { token: null };
    const token = typeof result === "string" ? result.trim() : "";
    const isToken = token.length <= MAX_TOKEN_LENGTH && /^[\w-]+\.[\w-]+\.[\w-]+$/.test(token);
    return isToken ? { token } : { failure: "what `renewToken` gave is not one" };
  } catch (error) {
    return { failure: (error instanceof Error ? error.message : String(error)).replace(/\.$/, "") };
  }
}
