// The frame around the pages, and which page an address opens.

import { accessPage } from "./access.js";
import { accountsPage } from "./accounts.js";
import { agentsPage } from "./agents.js";
import { approvalsPage } from "./approvals.js";
import { auditPage } from "./audit/page.js";
import { callPage } from "./call/page.js";
import { fill, h, href, icon } from "./lib/dom.js";
import { button, empty, heading, toasts } from "./lib/widgets.js";
import { loadoutsPage } from "./loadouts/page.js";
import { runsPage } from "./runs/page.js";
import { schedulesPage } from "./runs/schedules.js";
import { toolsPage } from "./tools/page.js";
import { watch } from "./watch.js";

/** @typedef {[path: string, title: string, open: (visit: Visit) => Child, isOffered: boolean, outline: string]} Page */

/**
 * @param {Overview} who
 * @returns {Page[]}
 */
function pagesOf({ token: { admin, person }, features }) {
  const isPerson = person !== undefined;
  /** @type {Page[]} */
  const all = [
    ["tools", "Tools", toolsPage, true, "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z"],
    ["loadouts", "Loadouts", loadoutsPage, admin, "M4 7h9M17 7h3M4 17h3M11 17h9M13 4v6h4V4zM7 14v6h4v-6z"],
    ["agents", "Agents", agentsPage, features.agents, "M4 5h16v14H4zM8 10l3 2-3 2M13 15h3"],
    ["call", "Try a call", callPage, true, "M7 4.5v15L19 12z"],
    [
      "approvals",
      "Approvals",
      approvalsPage,
      admin || isPerson,
      "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
    ],
    ["runs", "Runs", runsPage, true, "M3 12h4l3-7 4 14 3-7h4"],
    ["schedules", "Schedules", schedulesPage, admin, "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2"],
    ["access", "Access", accessPage, admin, "M5 11h14v9H5zM8 11V8a4 4 0 018 0v3"],
    [
      "accounts",
      "My accounts",
      accountsPage,
      isPerson,
      "M12 4a4 4 0 100 8 4 4 0 000-8zM4 20c1-4 4-5 8-5s7 1 8 5",
    ],
    ["audit", "Audit log", auditPage, admin, "M5 20v-7M10 20V4M15 20V9M20 20v-4"],
  ];
  return all.filter(([, , , isOffered]) => isOffered);
}

/**
 * Shows the console until `session` aborts.
 * @param {Overview} who
 * @param {AbortSignal} session
 * @param {(next: string) => Promise<void>} signOut `next` is the address to open after the next sign-in
 * @returns {void}
 */
export function shell(who, session, signOut) {
  const [{ owner, token, loadouts }, pages, watcher] = [who, pagesOf(who), watch(who, session)];
  const links = pages.map(([path, title, , , outline]) =>
    h("a", { href: href(path) }, icon(outline), title, path === "approvals" && watcher.badge),
  );
  const main = h("main", { class: "stack", tabindex: -1 });
  const role = token.admin ? `Admin of ${owner}` : `Loadout ${loadouts.join(", ")}`;
  const side = h(
    "header",
    { class: "side" },
    h(
      "div",
      { class: "brand" },
      h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }),
      "Kitbag",
    ),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div",
      { class: "account" },
      h("div", {}, h("strong", {}, token.name), h("p", {}, role)),
      button("Sign out", () => signOut("")),
    ),
  );
  const skip = button("Skip to the content", () => main.focus(), { class: "skip" });
  const corner = h("div", { class: "corner" }, watcher.notices, toasts);
  fill(document.body, skip, h("div", { class: "shell" }, side, main), corner);

  let visit = new AbortController();

  /** @returns {void} */
  function route() {
    visit.abort();
    visit = new AbortController();
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
    const [page, params] = [
      path ? pages.find(([own]) => own === path) : pages[0],
      new URLSearchParams(query),
    ];
    links.forEach((link, at) => link.setAttribute("aria-current", pages[at] === page ? "page" : "false"));
    const [, title = "Not found", open] = page ?? [];
    watcher.showPage(title);
    const isElsewhere = (params.get("owner") ?? owner) !== owner;
    if (open && !isElsewhere) return fill(main, open({ params, signal: visit.signal, who }));
    const again = button("Sign in as somebody else", () => signOut(location.hash));
    const why = isElsewhere ? "This link is for another team" : "There is no such page for you";
    fill(main, heading("Not found", null), empty(why, "Choose a page from the menu.", again));
  }

  /** @returns {void} */
  function navigate() {
    route();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  addEventListener("hashchange", navigate, { signal: session });
  session.addEventListener("abort", () => visit.abort());
  route();
}
