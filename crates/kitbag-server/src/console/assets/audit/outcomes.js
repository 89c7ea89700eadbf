// What each outcome means, and why a call had it.

/** @type {Record<Outcome, {tone: Tone, meaning: string}>} */
export const OUTCOMES = {
  ok: { tone: "good", meaning: "The tool answered." },
  error: { tone: "odd", meaning: "The tool answered that it had failed." },
  refused: { tone: "warn", meaning: "The gate did not let the call through." },
  failed: { tone: "bad", meaning: "The tool could not be reached, or gave no proper answer." },
  cancelled: { tone: "neutral", meaning: "The caller gave the call up." },
};

/** The codes that do not say enough by themselves. @type {Record<string, string>} */
const REASONS = {
  unknown_action: "unknown, hidden or not granted",
  invalid_input: "the input was not accepted",
  held: "its source has changed it",
  not_approved: "no approval",
  rate_limited: "past a rate limit",
  key_reused: "its key was used for another call",
  disconnected: "the tool is disconnected",
  disabled: "the tool is switched off",
  no_account: "the person has no account connected",
  start_failed: "its program could not be started",
  not_sent: "it did not reach the tool",
  address_refused: "its address is not allowed",
  unauthorized: "the source refused the credentials",
  http_status: "the source answered with a failure",
  tool_error: "the tool reported a failure",
  uncertain: "the answer was lost, and it may have run",
  timeout: "it ran out of time, and may have run",
  cancelled: "given up, and it may have run",
  too_large: "the answer is too large",
  upstream: "the tool gave a protocol error",
};

/**
 * @param {{code?: string, status?: number}} failure
 * @returns {string}
 */
export function reason({ code = "", status }) {
  return `${REASONS[code] ?? code.replaceAll("_", " ")}${status ? ` (HTTP ${status})` : ""}`;
}
