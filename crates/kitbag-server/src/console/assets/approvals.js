// The calls that wait for a person. While the page is open, no card moves or leaves, and new ones go to the end.
// So a click always lands on the request that was read.

import { events, hasCode, list, send } from "./lib/api.js";
import { fill, h, href } from "./lib/dom.js";
import { visible } from "./lib/format.js";
import { pretty, stringify } from "./lib/json.js";
import { poll } from "./lib/region.js";
import {
  actionId,
  badge,
  button,
  effectBadge,
  empty,
  failure,
  heading,
  isAbort,
  time,
} from "./lib/widgets.js";

/** The action of a request that covers several calls of a script. Its input lists them. */
const SEVERAL_CALLS = "toolbox.run";

/** @typedef {"waiting" | "approved" | "denied" | "withdrawn" | "gone"} State */
/** @typedef {{element: HTMLElement, follow: (now: Approval | undefined) => void}} Card */

/**
 * @param {Visit} visit
 * @returns {Child}
 */
export function approvalsPage({ signal }) {
  const [body, errors] = [h("div", { class: "stack" }), h("div")];
  const why =
    "A call lands here when its loadout asks for an approval, and the caller cannot ask a person itself.";
  const none = empty("No call waits for an approval", why);
  /** @type {Map<string, Card>} */
  const cards = new Map();
  let latest = 0;

  /** @returns {Promise<void>} */
  async function reload() {
    const turn = (latest += 1);
    /** @type {Approval[]} */
    let all;
    try {
      // Read the waiting requests first, so that one which is approved between the two reads is not missed.
      all = await list("toolbox/approvals", "approvals", {}, signal);
      all.push(...(await list("toolbox/approvals", "approvals", { approved: "true" }, signal)));
    } catch (error) {
      if (!isAbort(error)) fill(errors, failure(error));
      return;
    }
    if (turn !== latest) return;
    all.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
    const now = new Map(all.map((each) => [each.id + stringify(each.request), each]));
    for (const [key, approval] of now) {
      if (cards.has(key)) continue;
      const added = card(approval, reload);
      cards.set(key, added);
      body.append(added.element);
    }
    cards.forEach((each, key) => each.follow(now.get(key)));
    if (cards.size) none.remove();
    else body.append(none);
    fill(errors);
  }

  void reload();
  poll(signal, reload);
  const canNotify = globalThis.Notification?.permission === "default";
  const notifier = button("Notify me", () => Notification.requestPermission().then(() => notifier.remove()));
  const about = "An approval lets the same call, with the same input, run once.";
  return [heading("Approvals", about, canNotify && notifier), body, errors];
}

/**
 * @param {Approval} approval
 * @param {() => Promise<void>} reload
 * @returns {Card}
 */
function card(approval, reload) {
  const { id, request } = approval;
  const [status, controls] = [
    h("p", { class: "muted small clamp", role: "status" }),
    h("div", { class: "controls verdict" }),
  ];
  /** @type {State | undefined} */
  let state;
  let isDeciding = false;

  /** @type {(outcome: State) => Promise<void>} */
  const decide = async (outcome) => {
    if (isDeciding) return;
    isDeciding = true;
    try {
      approval = {
        ...approval,
        ...(await send("POST", "toolbox/approvals", { id, approve: outcome === "approved" })),
      };
      show(outcome);
    } catch (error) {
      if (!hasCode(error, "unknown_approval")) throw error;
      show("gone");
    } finally {
      isDeciding = false;
      void reload();
      events.dispatchEvent(new Event("approvals"));
    }
  };

  /**
   * @param {State} now
   * @returns {void}
   */
  function show(now) {
    if (now === state) return;
    const gone =
      state === "approved"
        ? "It was used, has expired or was withdrawn."
        : "It was settled elsewhere, or has expired.";
    const next = request.run ? "Its run can now go on." : "The call runs when it is made again.";
    const approvers = `Only ${request.approvers?.join(" or ")} can approve it.`;
    /** @type {Record<State, [Child, Child]>} */
    const views = {
      waiting: [
        approval.mayApprove ? ["Expires ", time(approval.expiresAt)] : approvers,
        [
          button("Deny", () => decide("denied")),
          approval.mayApprove && button("Approve", () => decide("approved"), { class: "primary" }),
        ],
      ],
      // Withdraw is placed away from where Approve was, so that a second click does not land on it.
      approved: [
        next,
        [button("Withdraw", () => decide("withdrawn"), { class: "apart" }), badge("approved", "good")],
      ],
      denied: ["The call will not run.", badge("denied", "bad")],
      withdrawn: ["The call will not run.", badge("withdrawn", "bad")],
      gone: [gone, badge("no longer waits")],
    };
    state = now;
    fill(status, views[now][0]);
    fill(controls, views[now][1]);
  }

  const calls =
    request.action === SEVERAL_CALLS ? /** @type {Approval["request"][]} */ (request.input) : undefined;
  /** @type {(input: unknown) => HTMLElement} */
  const shown = (input) => h("pre", { class: "whole" }, visible(pretty(input)));
  const origin = [
    ["Asked by ", h("code", {}, visible(request.who))],
    request.loadout && [" under ", h("code", {}, request.loadout)],
    request.run && [" in ", h("a", { href: href("runs", { id: request.run }) }, "a run")],
    [" on ", time(approval.time)],
  ];
  const title = [calls ? `${calls.length} calls` : actionId(request.action), effectBadge(request.effect)];
  const element = h(
    "article",
    { class: "card padded stack", "aria-label": `Request ${id}` },
    h("div", {}, h("h2", { class: "controls" }, title), h("p", { class: "muted" }, origin)),
    calls?.map(({ action, effect, input }) => [
      h("h3", { class: "controls" }, actionId(action), effectBadge(effect)),
      shown(input),
    ]) ?? shown(request.input),
    h("div", {}, status, controls),
  );
  return {
    element,
    follow(now) {
      if (isDeciding) return;
      approval = now ?? approval;
      if (now) show(now.approved ? "approved" : "waiting");
      else if (state === "waiting" || state === "approved") show("gone");
    },
  };
}
