import assert from "node:assert/strict";
import { test } from "node:test";
import { parseLink } from "../src/link.ts";

test("a link gives its relay, node and options", () => {
  const text = "https://[::1]:7420/a/n/b/n/my%20box#pin=x&token=a.b=c&ui=none&monitor=A+B%261&transport=websocket&odd";
  assert.deepEqual(parseLink(text).link, {
    base: "https://[::1]:7420/a/n/b",
    node: "my box",
    token: "a.b=c",
    role: "viewer",
    scopes: ["picture", "sound"],
    group: "",
    mayReplay: false,
    mayApprove: false,
    name: "",
    monitor: "A+B&1",
    preset: "",
    bare: true,
    webSocketOnly: true,
  });
});

test("a link that a mail program has escaped keeps its options", () =>
  assert.equal(parseLink("https://relay/n/box#token=t&amp;amp;name=a").link.name, "a"));

test("a bare % in an option stands for itself", () =>
  assert.equal(parseLink("https://relay/n/box#token=t&name=100%").link.name, "100%"));

for (const [text, code] of [
  ["", "link_malformed"],
  ["ftp://relay/n/box#token=t", "link_malformed"],
  ["https://relay/n/#token=t", "link_malformed"],
  ["https://relay/n/%zz#token=t", "link_malformed"],
  ["https://relay/n/box", "link_without_token"],
  ["https://relay/n/box?token=t#mytoken=t&token=", "link_without_token"],
  [`https://relay/n/box#token=${"t".repeat(4097)}`, "token_invalid"],
]) {
  test(`"${text.slice(0, 50)}" is ${code}`, () => assert.equal(parseLink(text).problem?.code, code));
}
