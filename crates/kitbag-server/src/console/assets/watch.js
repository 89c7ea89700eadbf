// Polls for waiting approvals and new revisions, even while the tab is in the background, and tells the person.

import { events, list, overview } from "./lib/api.js";
import { fill, h, href } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { POLL_MS } from "./lib/region.js";
import { button, notice } from "./lib/widgets.js";

/**
 * @param {Overview} who
 * @param {AbortSignal} session
 * @returns {{notices: HTMLElement, badge: HTMLElement, showPage: (title: string) => void}} `badge` says how many
 *   calls wait for this person
 */
export function watch({ token, revision }, session) {
  const [badge, offline, approvals] = [h("span", { class: "count" }), h("div"), h("div")];
  /** @type {Approval[]} */
  let waiting = [];
  const [announced, dismissed] = [new Set(), new Set()];
  let [title, shown] = ["", ""];

  /** @returns {void} */
  function paint() {
    if (session.aborted) return;
    document.title = `${waiting.length ? `(${waiting.length}) ` : ""}${title} · Kitbag`;
    badge.textContent = waiting.length ? String(waiting.length) : "";
    const isNews =
      !location.hash.startsWith(href("approvals")) && waiting.some(({ id }) => !dismissed.has(id));
    const news = isNews
      ? `${count(waiting.length, "call")} ${waiting.length > 1 ? "wait" : "waits"} for your approval.`
      : "";
    const controls = [h("a", { href: href("approvals") }, "Review"), button("Later", dismiss)];
    if (news !== shown) fill(approvals, news && notice("info", news, controls));
    shown = news;
  }

  /** @returns {void} */
  function dismiss() {
    waiting.forEach(({ id }) => dismissed.add(id));
    paint();
  }

  /** @returns {Promise<void>} */
  async function readApprovals() {
    if (!token.admin && !token.person) return;
    /** @type {Approval[]} */
    const all = await list("toolbox/approvals", "approvals", {}, session);
    waiting = all.filter((each) => each.mayApprove);
    paint();
    const fresh = waiting.filter(({ id }) => !announced.has(id));
    fresh.forEach(({ id }) => announced.add(id));
    if (fresh.length && document.hidden && globalThis.Notification?.permission === "granted")
      new Notification("Kitbag", {
        body: `${fresh[0].request.action} waits for your approval.`,
        tag: "approvals",
      });
  }

  /** @returns {Promise<void>} */
  async function readRevision() {
    const now = (await overview(session)).revision;
    // A page must not change under a dialog that works on it.
    if (now === revision || document.querySelector("dialog")) return;
    revision = now;
    events.dispatchEvent(new Event("revision"));
  }

  /** @returns {Promise<void>} */
  async function round() {
    await Promise.allSettled([readApprovals(), readRevision()]);
    if (!session.aborted) setTimeout(round, POLL_MS);
  }

  const outOfReach = notice("bad", "Cannot reach the server. What is shown may be out of date.");
  const options = { signal: session };
  events.addEventListener("unreachable", () => offline.append(outOfReach), options);
  events.addEventListener("reachable", () => outOfReach.remove(), options);
  events.addEventListener("approvals", () => readApprovals().catch(() => {}), options);
  void round();
  return {
    notices: h("div", { class: "stack", role: "status" }, offline, approvals),
    badge,
    showPage(page) {
      title = page;
      paint();
    },
  };
}
