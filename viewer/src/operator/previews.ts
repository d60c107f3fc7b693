/** The thumbnails that the operator has asked for. Each is an ordinary viewer, which the node and the audit see. */

import { parseLink } from "../link.ts";
import { byId, create } from "../page/dom.ts";
import { Thumbnail } from "../page/thumbnail.ts";
import { post } from "./api.ts";

const shown = new Map<string, { figure: HTMLElement; thumbnail: Thumbnail }>();

export function hasPreview(node: string): boolean {
  return shown.has(node);
}

export function closePreviews(): void {
  for (const node of shown.keys()) closePreview(node);
}

export function closePreview(node: string): void {
  shown.get(node)?.thumbnail.close();
  shown.get(node)?.figure.remove();
  shown.delete(node);
}

export async function openPreview(node: string): Promise<void> {
  const options = { node, holder: "The relay's operator", expires: "15m", preset: "steady" };
  const { token } = await post<{ token: string }>("token", options);
  const { link } = parseLink(new URL(`../n/${encodeURIComponent(node)}#token=${token}`, location.href).href);
  if (!link || shown.has(node)) return;
  const caption = create("figcaption", { textContent: node });
  const thumbnail: Thumbnail = new Thumbnail(() => {
    caption.textContent = [node, thumbnail.state.problem?.message].filter(Boolean).join(": ");
  });
  const figure = create("figure");
  figure.append(thumbnail.element, caption);
  byId("previews").append(figure);
  shown.set(node, { figure, thumbnail });
  thumbnail.setLink(link);
}
