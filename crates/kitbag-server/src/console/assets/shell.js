// The frame around the pages, and which page an address opens.

import { approvalsPage, waitingCount } from "./approvals.js";
import { auditPage } from "./audit/page.js";
import { callPage } from "./call/page.js";
import { fill, h, href, icon } from "./lib/dom.js";
import { button, empty, heading, toasts } from "./lib/widgets.js";
import { loadoutsPage } from "./loadouts/page.js";
import { toolsPage } from "./tools/page.js";

/** @type {{path: string, title: string, open: (visit: Visit) => Child, forAll?: true, outline: string}[]} */
const PAGES = [
  {
    path: "tools",
    title: "Tools",
    open: toolsPage,
    forAll: true,
    outline: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  },
  {
    path: "loadouts",
    title: "Loadouts",
    open: loadoutsPage,
    outline: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4v6h4V4zM7 14v6h4v-6z",
  },
  { path: "call", title: "Try a call", open: callPage, forAll: true, outline: "M7 4.5v15L19 12z" },
  {
    path: "approvals",
    title: "Approvals",
    open: approvalsPage,
    outline: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  },
  { path: "audit", title: "Audit log", open: auditPage, outline: "M5 20v-7M10 20V4M15 20V9M20 20v-4" },
];

/**
 * Shows the console until `session` aborts.
 * @param {Overview} overview
 * @param {AbortSignal} session
 * @param {() => void} signOut
 * @returns {void}
 */
export function shell({ owner, token }, session, signOut) {
  const pages = PAGES.filter((page) => token.admin || page.forAll);
  const links = pages.map(({ path, title, outline }) =>
    h("a", { href: href(path) }, icon(outline), title, path === "approvals" && waitingCount(session)),
  );
  const main = h("main", { class: "stack", tabindex: -1 });
  const role = token.admin ? `Admin of ${owner}` : `Loadout ${token.loadout}`;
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
      button("Sign out", signOut),
    ),
  );
  const skip = button("Skip to the content", () => main.focus(), { class: "skip" });
  fill(document.body, skip, h("div", { class: "shell" }, side, main), toasts);

  let visit = new AbortController();

  /** @returns {void} */
  function route() {
    visit.abort();
    visit = new AbortController();
    const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
    const page = path ? pages.find((each) => each.path === path) : pages[0];
    links.forEach((link, at) => link.setAttribute("aria-current", pages[at] === page ? "page" : "false"));
    document.title = `${page?.title ?? "Not found"} · Kitbag`;
    const content = page?.open({
      params: new URLSearchParams(query),
      signal: visit.signal,
      admin: token.admin,
    });
    fill(
      main,
      content ?? [
        heading("Not found", null),
        empty("There is no such page for this token", "Choose one from the menu."),
      ],
    );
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
