// What the REST routes give, for checking the modules. This file is not served.

type Effect = "read" | "write" | "destructive";
type Exposure = "direct" | "search" | "hidden";
/** An action's place in a loadout. `off` is not granted. */
type Setting = Exposure | "off";
type Tone = "neutral" | "good" | "warn" | "bad" | "info" | "odd";
type Outcome = "ok" | "error" | "refused" | "failed" | "cancelled";
/** A number such as `2.0` is kept as it was written, so pass it through `Number`. */
type Decimal = { valueOf(): number };
/** A whole number, or what was typed in its place. */
type Amount = Decimal | string;
type Child = Node | string | false | null | undefined | Child[];
type Query = Record<string, string | number | null | undefined>;

/** What a page is opened with. `signal` aborts when the person leaves it. */
interface Visit {
  params: URLSearchParams;
  signal: AbortSignal;
  who: Overview;
}

interface Overview {
  owner: string;
  token: { name: string; admin: boolean; loadout: string | null; person?: string };
  revision: number;
  loadouts: string[];
  features: { localTools: boolean; agents: boolean; signIn: boolean };
}

interface Definition {
  id: string;
  description?: string;
  source: { type: string; transport?: string; [key: string]: unknown };
  actions?: { name: string }[];
}

interface SecretSlot {
  kind: "env" | "header" | "query" | "oauth";
  name: string;
}

interface Tool {
  id: string;
  description: string;
  type: string;
  status: "connected" | "disabled" | "disconnected";
  reason?: string | null;
  secrets?: SecretSlot[];
  missingSecrets?: SecretSlot[];
  login?: boolean;
  personal?: boolean;
  operatorOnly?: boolean;
  definition?: Definition;
  actionCount: number;
  system: boolean;
  health?: {
    state: string;
    restarts: number;
    lastError: { time: string; message: string } | null;
    drifted: boolean;
  };
}

interface Action {
  id: string;
  name: string;
  description: string;
  exposure: Exposure | null;
  effect: Effect;
}

interface PricedAction extends Action {
  tokens: number;
}

interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema | boolean>;
  required?: string[];
  title?: string;
  const?: unknown;
  items?: Schema | boolean;
  $ref?: string;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

interface RateLimit {
  calls?: Amount;
  perMs?: Amount;
  concurrent?: Amount;
}

/** The keys of a loadout beside its grants and their exposure. */
interface Rules {
  description?: string;
  readOnly?: boolean;
  scripts?: boolean;
  markUntrusted?: boolean;
  auditContent?: boolean;
  resources?: boolean | "tools";
  prompts?: boolean | "tools";
  confirm?: string[];
  approvers?: string[];
  pin?: Record<string, Record<string, unknown>>;
  rateLimit?: RateLimit;
  resultBudget?: Amount;
  maxDirectActions?: Amount;
  maxSchemaBytes?: Amount;
}

interface Loadout extends Rules {
  toolIds: string[];
  exposure?: Record<string, Exposure>;
}

interface LoadoutDetail {
  name: string;
  loadout: Loadout;
  tokens: number | null;
  actions: PricedAction[];
}

interface Change {
  of: "action" | "resource" | "template" | "prompt" | "instructions";
  name: string;
  kind: "added" | "removed" | "changed";
  held: string | null;
  before: unknown;
  after: unknown;
}

interface Drift {
  changes: Change[];
  /** The protections that loadouts lose by accepting it. */
  losses: string[];
  /** The prompts, resources and instructions that differ. */
  others: Change[];
  digest: string;
}

interface CallResult {
  content?: { type: string; text?: string; data?: string; mimeType?: string }[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: { "dev.kitbag/result"?: { handle: string; bytes: number; nextOffset?: number | null } };
}

interface Approval {
  id: string;
  request: {
    action: string;
    effect: Effect;
    input: unknown;
    loadout: string | null;
    who: string;
    run?: string;
    approvers?: string[];
  };
  time: string;
  expiresAt: string;
  approved: boolean;
  mayApprove: boolean;
}

interface AuditRecord {
  time: string;
  who: string;
  loadout: string | null;
  action: string;
  outcome: Outcome;
  code?: string;
  status?: number;
  /** How many refusals it stands for. */
  count?: number;
  durationMs: Decimal;
  replayed?: boolean;
}

interface CallTotals {
  outcomes: Record<Outcome, number>;
  medianMs: Decimal;
  p95Ms: Decimal;
}

interface AuditTotals {
  all: CallTotals;
  start: string;
  stepSeconds: number;
  intervals: CallTotals[];
}

type Wait =
  | { type: "approval"; calls: number }
  | { type: "answer"; id: string; question: string }
  | { type: "timer"; until: string }
  | { type: "worker" };

interface RunCall {
  action: string;
  input?: string;
  outcome: "ok" | "failed" | "uncertain" | "not_sent" | "open";
  code?: string;
}

interface Run {
  run: string;
  state: "running" | "waiting" | "done" | "failed" | "cancelled" | "abandoned";
  stuck?: boolean;
  waits?: Wait[];
  error?: { message: string; line?: number };
  value?: unknown;
  logs?: string[];
  calls?: RunCall[];
  action?: string;
  who: string;
  person?: string;
  loadout: string | null;
  started: string;
  updated: string;
}

interface Schedule {
  name: string;
  when: { cron: string; zone: string };
  action: string;
  input: unknown;
  loadout: string | null;
  next: string | null;
  lastRun: string | null;
}

interface Token {
  name: string;
  /** Without one, it is an admin's. */
  loadout: string | null;
  expires: string | null;
}

interface Grant {
  to: string;
  /** Without one, it makes admins. */
  loadout: string | null;
}

interface Person {
  id: string;
  name: string;
  admin: boolean;
  loadouts: string[];
  removed: boolean;
}

interface Account {
  tool: string;
  description: string;
  origins: string[];
  secrets: SecretSlot[];
  login: boolean;
  connected: boolean;
}

interface SignIn {
  id: string;
  client: string;
  loadout: string | null;
  created: string;
}

interface Agent {
  client: string;
  path: string;
  exists: boolean;
  servers: string[];
  installed: string | null;
  error: string | null;
}

interface AgentReport {
  lines: string[];
  warnings: string[];
  done: boolean;
}
