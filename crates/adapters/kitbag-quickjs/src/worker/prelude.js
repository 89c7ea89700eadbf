// A script's globals, and the controls by which the worker drives it. A script that tampers with what this uses can
// only spoil its own run: the parent checks every event.

/**
 * @param {Host} host
 * @param {number} time what the clock shows, in milliseconds
 * @param {number} seed
 */
(host, time, seed) => {
  "use strict";
  const MAX_LOGGED = 1 << 17;
  const MAX_MESSAGE = 4000;
  const MAX_SLEEP_MS = 366 * 24 * 3600e3;
  const MAX_QUESTION = 20000;
  const { parse, stringify, rawJSON } = JSON;
  /** @type {any} */
  const global = globalThis;

  // An integer that a number cannot hold is a BigInt, in both directions.

  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? 0)
      : value;
  JSON.parse = (text, reviver) => parse(text, reviver ?? (/\d{16}/.test(text) ? keepDigits : undefined));
  const parseExactly = JSON.parse;
  global.BigInt.prototype.toJSON = function () {
    return rawJSON(String(this));
  };

  /**
   * Writes a value that leaves the script. What plain JSON would turn into `{}` is converted, or refused.
   * @type {(key: string, value: any) => unknown}
   */
  const outgoing = (key, value) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Promise) throw new TypeError(`${place(key)} is a promise: an \`await\` is missing`);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? { ...value, message: value.message } : value;
  };
  /**
   * Like `outgoing`, for a tool's input. It also refuses a number that would reach the tool rounded, or as null.
   * @type {(key: string, value: any) => unknown}
   */
  const outgoingInput = (key, value) => {
    if (typeof value !== "number") return outgoing(key, value);
    if (!Number.isFinite(value)) throw new TypeError(`${place(key)} is ${value}`);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
      throw new TypeError(`${place(key)} is too large to be exact as a number: write it as a BigInt, such as 123n`);
    }
    return value;
  };
  /** @type {(key: string) => string} */
  const place = (key) => (key ? `the value of \`${key}\`` : "the value");

  // The clock moves only when a delivery sets it and the random numbers have a seed, so that a replay does the same.

  const RealDate = Date;
  global.Date = new Proxy(RealDate, {
    construct: (target, parts, made) => Reflect.construct(target, parts.length ? parts : [time], made),
    apply: () => String(new RealDate(time)),
  });
  RealDate.now = () => time;
  RealDate.prototype.constructor = global.Date;
  const began = time;
  global.performance = { now: () => time - began };
  delete global.WeakRef;
  delete global.FinalizationRegistry;
  /** A counter whose values are mixed by multiplying and shifting. */
  const random32 = () => {
    seed = (seed + 0x9e3779b9) | 0;
    const mixed = Math.imul(seed ^ (seed >>> 16), 0x85ebca6b);
    const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return (again ^ (again >>> 16)) >>> 0;
  };
  Math.random = () => (random32() * 2 ** 21 + (random32() >>> 11)) / 2 ** 53;

  // Requests

  /** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void, error: Error}>} */
  const open = new Map();
  let requests = 0;
  /** The open sleeps and questions, which are dropped once the script has returned. @type {Set<number>} */
  const pauses = new Set();
  let hasReturned = false;

  /** @type {(thrown: any) => number | undefined} */
  const lineOf = (thrown) => Number(/\bscript:(\d+)/.exec(String(thrown?.stack))?.[1]) || undefined;

  /** @type {(operation: unknown, input: unknown) => Promise<unknown>} */
  const request = (operation, input) => {
    // Create the error now, so that a failure has the line number of its call.
    const error = new Error();
    return new Promise((resolve, reject) => {
      const json = stringify(input, outgoingInput) ?? "{}";
      host.emit(`{"requested":{"operation":${stringify(operation, outgoing)},"input":${json},"line":${lineOf(error) ?? null}}}`);
      if (operation === "sleep" || operation === "ask") pauses.add(requests);
      open.set(requests++, { resolve, reject, error });
    });
  };

  /** @type {(name: string, first: unknown, rest: unknown) => unknown} */
  const named = (name, first, rest) => (typeof first === "string" ? { [name]: first, ...Object(rest) } : first);

  /** @type {(path: string[], given: unknown[]) => Promise<unknown>} */
  const invoke = ([tool = "", ...action], [first, second]) => {
    // No tool's id has `_`, so it can stand for `-`.
    if (action.length) return request({ call: `${tool.replaceAll("_", "-")}.${action.join(".")}` }, first);
    if (tool === "call") return request({ call: String(first) }, second);
    if (tool === "search") return request("search", named("query", first, second));
    if (tool === "describe") return request("describe", named("id", first, second));
    return request({ call: tool }, first);
  };

  /** @type {(path: string[]) => Function} */
  const toolsAt = (path) =>
    new Proxy(() => {}, {
      get: (_, name) => {
        if (name === Symbol.toPrimitive) return () => ["tools", ...path].join(".");
        return typeof name === "symbol" || name === "then" || name === "toJSON" ? undefined : toolsAt([...path, name]);
      },
      apply: (_, __, given) => invoke(path, given),
    });
  global.tools = toolsAt([]);

  global.sleep = (/** @type {unknown} */ ms) => {
    if (typeof ms !== "number" || !(ms <= MAX_SLEEP_MS)) {
      throw new RangeError("`sleep` takes a number of milliseconds, up to a year");
    }
    return request("sleep", { ms: Math.max(0, Math.ceil(ms)) });
  };
  global.ask = (/** @type {unknown} */ question) => {
    if (typeof question !== "string" || !question.trim() || question.length > MAX_QUESTION) {
      throw new TypeError(`\`ask\` takes a text of up to ${MAX_QUESTION} characters`);
    }
    return request("ask", { question });
  };
  global.agent = (/** @type {unknown} */ task, /** @type {unknown} */ options) =>
    request("agent", named("task", task, options));

  /** @type {(callback: (...values: unknown[]) => void, ms: unknown, ...values: unknown[]) => {isCleared: boolean}} */
  const setTimeout = (callback, ms, ...values) => {
    const timer = { isCleared: false };
    global.sleep(Number(ms) || 0).then(() => timer.isCleared || callback(...values));
    return timer;
  };
  global.setTimeout = setTimeout;
  global.clearTimeout = (/** @type {unknown} */ timer) => void Object.assign(Object(timer), { isCleared: true });

  /** @type {(number: number) => {resolve: (value: unknown) => void, reject: (error: Error) => void, error: Error}} */
  const answered = (number) => {
    const found = open.get(number);
    if (!found) throw new Error(`there is no open request ${number}`);
    open.delete(number);
    pauses.delete(number);
    return found;
  };

  // Logs

  let logged = 0;
  /** @type {(value: unknown) => string} */
  const shown = (value) => {
    if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
    try {
      return stringify(value, outgoing);
    } catch {
      return Object.prototype.toString.call(value);
    }
  };
  /** @type {(...values: unknown[]) => void} */
  const log = (...values) => {
    if (logged > MAX_LOGGED) return;
    const line = values.map(shown).join(" ").slice(0, MAX_LOGGED);
    logged += line.length + 4;
    host.emit(stringify({ logged: line }, outgoing));
  };
  global.console = { log, info: log, warn: log, error: log, debug: log, dir: log, table: log };

  /** @type {Record<string, unknown> | undefined} */
  let web;
  for (const name of ["URL", "URLSearchParams", "TextEncoder", "TextDecoder", "structuredClone", "crypto"]) {
    Object.defineProperty(global, name, { configurable: true, get: () => (web ??= host.loadWeb()(host))[name] });
  }

  // Failures

  /** What the script has thrown, wrapped in an array since even `undefined` can be thrown. @type {[unknown] | undefined} */
  let failure;
  /** @type {Map<object, unknown>} */
  const unhandled = new Map();
  /** The errors that calls have failed with. @type {WeakMap<object, Fault>} */
  const delivered = new WeakMap();
  Object.defineProperty(global, "__trackRejection", {
    /** @type {(promise: object, reason: unknown, isHandled: boolean) => unknown} */
    value: (promise, reason, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, reason)),
  });

  /** @type {[RegExp, string][]} */
  const HINTS = [
    [/\b(fetch|require|process|fs|XMLHttpRequest) is not defined|load module/, "a script reaches nothing but `tools`"],
    [/\bBuffer is not defined/, "use `atob`, `btoa`, `TextEncoder` and `TextDecoder`"],
    [/\bIntl is not defined/, "format it by hand, or with `toISOString` and `toFixed`"],
    [/\bsetInterval is not defined/, "use `await sleep(ms)` in a loop"],
    [/bigint/i, "an integer past 2^53 is a BigInt: mix it only with other BigInts, or convert it with `String`"],
    [
      /not a function|not iterable|of undefined|of null/,
      "check the result's shape with `tools.describe`; a JSON array is under `result`, and a call needs `await`",
    ],
  ];

  /** @type {(thrown: any) => Fault} */
  const describe = (thrown) => {
    const [own, line] = [delivered.get(thrown), lineOf(thrown)];
    const message = (own ? String(thrown.message) : shown(thrown)).slice(0, MAX_MESSAGE);
    const hint = HINTS.find(([pattern]) => pattern.test(message))?.[1];
    return own ? { ...own, message, line } : { code: "script_error", message, line, hint };
  };
  /** @type {(thrown: unknown, hint?: string) => string} */
  const faultOf = (thrown, hint) => {
    try {
      return stringify({ ...describe(thrown), ...(hint && { hint }) }, outgoing);
    } catch {
      return '{"code":"script_error","message":"the script threw something that cannot be shown"}';
    }
  };

  return {
    /** @type {(main: () => Promise<unknown>, input: string) => Promise<void>} */
    begin: async (main, input) => {
      try {
        global.input = parseExactly(input);
        host.emit(`{"returned":${stringify(await main(), outgoing) ?? null}}`);
        hasReturned = true;
      } catch (thrown) {
        failure = [thrown];
      }
    },
    setClock: (/** @type {number} */ now) => void (time = now),
    /** @type {(number: number, json: string) => void} */
    resolve: (number, json) => {
      const value = parseExactly(json);
      // The note is for the script to read, and must not travel on with the data.
      if (value?._kitbagNote !== undefined) Object.defineProperty(value, "_kitbagNote", { enumerable: false });
      answered(number).resolve(value);
    },
    /** @type {(number: number, json: string) => void} */
    reject: (number, json) => {
      const [{ reject, error }, fault] = [answered(number), parse(json)];
      delivered.set(error, fault);
      reject(Object.assign(error, fault));
    },
    throwIfFailed: () => {
      if (failure) throw failure[0];
      // While a request is open, the script may yet come to await a promise that has been rejected.
      if (open.size === (hasReturned ? pauses.size : 0)) for (const reason of unhandled.values()) throw reason;
    },
    faultOf: (/** @type {unknown} */ thrown) => faultOf(thrown),
    faultOfParsing: (/** @type {unknown} */ thrown) =>
      faultOf(thrown, "write the body of an async function in plain JavaScript: no TypeScript types, `import` or `export`"),
  };
};
