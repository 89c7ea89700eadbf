// @ts-check
// A preload that pins every TCP server in this process to loopback. The peers would otherwise
// listen on every interface.
"use strict";

const { Server } = require("node:net");

/** @type {string} */
const LOOPBACK = "127.0.0.1";

/**
 * @param {unknown} host
 * @returns {string} the host if it is a loopback one already
 */
function pinned(host) {
  return host === "::1" || host === "localhost" ? host : LOOPBACK;
}

/**
 * @param {any[]} args any form of `listen`'s arguments
 * @returns {any[]}
 */
function onLoopback(args) {
  const [first, ...rest] = args;
  if (typeof first === "function") return [0, LOOPBACK, first];
  if (typeof first === "object" && first !== null) {
    return "port" in first ? [{ ...first, host: pinned(first.host) }, ...rest] : args;
  }
  const isSocketPath = typeof first === "string" && Number.isNaN(Number(first));
  if (isSocketPath) return args;
  const backlogAndCallback = rest.filter((arg) => typeof arg === "number" || typeof arg === "function");
  return [first ?? 0, pinned(rest[0]), ...backlogAndCallback];
}

/** @type {Function} */
const listen = Server.prototype.listen;

/**
 * @this {Server}
 * @param {any[]} args
 * @returns {Server}
 */
Server.prototype.listen = function (...args) {
  return listen.apply(this, onLoopback(args));
};
