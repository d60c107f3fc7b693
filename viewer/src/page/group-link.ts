import { type Link, pageUrl } from "../link.ts";
import { byId, setText } from "./dom.ts";

/** Shows the way back to the group's page, if the link is a group's. */
export function showGroupLink(link: Link | undefined): void {
  const anchor = byId("group") as HTMLAnchorElement;
  anchor.hidden = !link?.group;
  if (!link?.group) return;
  anchor.href = pageUrl(link, "g", link.group, location.hash);
  anchor.title = `All nodes of ${link.group}`;
  setText("group", link.group);
}
