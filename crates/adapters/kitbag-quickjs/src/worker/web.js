// The web's utilities that QuickJS lacks. This is compiled only if a script uses one.

/** @param {Host} host */
(host) => {
  "use strict";

  /** @type {(value: unknown) => string} */
  const text = (value) => String(value).toWellFormed();

  class URLSearchParams {
    /** @type {[string, string][]} */
    #pairs;

    /** @param {string | Iterable<[string, unknown]> | Record<string, unknown>} [init] */
    constructor(init = "") {
      if (typeof init === "string") this.#pairs = host.decodeQuery(text(init).replace(/^\?/, ""));
      else {
        const pairs = Symbol.iterator in init ? [...init] : Object.entries(init);
        this.#pairs = pairs.map(([name, value]) => [text(name), text(value)]);
      }
    }

    /** @type {(name: string) => string[]} */
    getAll = (name) => this.#pairs.filter(([known]) => known === name).map(([, value]) => value);
    /** @type {(name: string) => string | null} */
    get = (name) => this.getAll(name)[0] ?? null;
    /** @type {(name: string) => boolean} */
    has = (name) => this.get(name) !== null;
    /** @type {(name: string, value: unknown) => void} */
    append = (name, value) => void this.#pairs.push([text(name), text(value)]);
    /** @type {(name: string) => void} */
    delete = (name) => void (this.#pairs = this.#pairs.filter(([known]) => known !== name));
    /** @type {(name: string, value: unknown) => void} */
    set = (name, value) => {
      const first = this.#pairs.findIndex(([known]) => known === name);
      this.delete(name);
      this.#pairs.splice(first < 0 ? Infinity : first, 0, [text(name), text(value)]);
    };
    /** @type {(visit: (value: string, name: string) => void) => void} */
    forEach = (visit) => this.#pairs.forEach(([name, value]) => visit(value, name));
    entries = () => this.#pairs.values();
    keys = () => this.#pairs.map(([name]) => name).values();
    values = () => this.#pairs.map(([, value]) => value).values();
    toString = () => host.encodeQuery(this.#pairs);
    [Symbol.iterator] = this.entries;
  }

  class URL {
    protocol = "";
    username = "";
    password = "";
    hostname = "";
    port = "";
    pathname = "";
    hash = "";
    origin = "";
    searchParams = new URLSearchParams();
    #hasAuthority;
    /** The query as it was written, which stays while `searchParams` is unchanged. */
    #written = "";

    /**
     * @param {unknown} url
     * @param {unknown} [base]
     */
    constructor(url, base) {
      const json = base === undefined ? host.parseUrl(text(url)) : host.parseUrl(text(url), text(base));
      if (!json) throw new TypeError(`invalid URL: ${url}`);
      const { hasAuthority, ...parts } = JSON.parse(json);
      this.#hasAuthority = hasAuthority;
      Object.assign(this, parts);
    }

    get search() {
      const query = String(this.searchParams);
      return query === String(new URLSearchParams(this.#written)) ? this.#written : query && `?${query}`;
    }

    set search(query) {
      this.#written = query.replace(/^(?!\?|$)/, "?");
      this.searchParams = new URLSearchParams(query);
    }

    get host() {
      return this.hostname + (this.port && `:${this.port}`);
    }

    get href() {
      const user = this.username + (this.password && `:${this.password}`);
      const authority = this.#hasAuthority ? `//${user && `${user}@`}${this.host}` : "";
      return this.protocol + authority + this.pathname + this.search + this.hash;
    }

    toString = () => this.href;
    toJSON = () => this.href;
  }

  class TextEncoder {
    encode = (value = "") => Uint8Array.from(host.encodeText(text(value)));
  }

  class TextDecoder {
    constructor(encoding = "utf-8") {
      if (!/^utf-?8$/i.test(encoding)) throw new RangeError("only UTF-8 can be decoded");
    }

    decode = (bytes = new Uint8Array()) => host.decodeText([...new Uint8Array(bytes)]);
  }

  /** @type {(value: any, copies: Map<object, object>) => any} */
  const clone = (value, copies) => {
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) {
      return Reflect.construct(value.constructor, [value]);
    }
    /** @type {any} */
    const copy = Array.isArray(value) ? [] : value instanceof Map ? new Map() : value instanceof Set ? new Set() : {};
    copies.set(value, copy);
    if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key, copies), clone(item, copies)));
    else if (value instanceof Set) value.forEach((item) => copy.add(clone(item, copies)));
    else for (const [key, item] of Object.entries(value)) copy[key] = clone(item, copies);
    return copy;
  };

  /** @type {(value: unknown) => unknown} */
  const structuredClone = (value) => clone(value, new Map());

  // Made of `Math.random`, so that a replay gives the same.
  /** @type {(place: string) => string} */
  const digit = (place) => Math.floor(place === "x" ? Math.random() * 16 : 8 + Math.random() * 4).toString(16);
  const crypto = { randomUUID: () => "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit) };

  return { URL, URLSearchParams, TextEncoder, TextDecoder, structuredClone, crypto };
};
