// What the REST routes give, for checking the modules. This file is not served.

type Effect = "read" | "write" | "destructive";
type Exposure = "direct" | "search" | "hidden";
/** An action's place in a loadout. `off` is not granted. */
type Setting = Exposure | "off";
type Tone = "neutral" | "good" | "warn" | "bad" | "info";
type Child = Node | string | false | null | undefined | Child[];
type Query = Record<string, string | number | null | undefined>;

/** What a page is opened with. `signal` aborts when the person leaves it. */
interface Visit {
  params: URLSearchParams;
  signal: AbortSignal;
  admin: boolean;
}

interface Overview {
  owner: string;
  token: { name: string; admin: boolean; loadout: string | null };
  loadouts: string[];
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
  missingSecrets?: SecretSlot[];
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
  anyOf?: Schema[];
}

interface Loadout {
  description?: string;
  toolIds: string[];
  exposure?: Record<string, Exposure>;
  readOnly?: boolean;
}

interface LoadoutDetail {
  name: string;
  loadout: Loadout;
  tokens: number | null;
  actions: PricedAction[];
}

interface Change {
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
  /** How many prompts, resources and instructions differ too. */
  otherChanges: number;
}

interface CallResult {
  content?: { type: string; text?: string; data?: string; mimeType?: string }[];
  structuredContent?: unknown;
  isError?: boolean;
}

interface Approval {
  id: string;
  request: { action: string; effect: Effect; input: unknown; loadout: string | null; who: string; run?: string };
  time: string;
  expiresAt: string;
  approved: boolean;
}

interface AuditRecord {
  time: string;
  who: string;
  loadout: string | null;
  action: string;
  outcome: string;
  code?: string;
  /** A number such as `2.0` is kept as it was written, so pass it through `Number`. */
  durationMs: { valueOf(): number };
  replayed?: boolean;
}
