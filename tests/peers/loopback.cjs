// @ts-check
// A preload that pins every TCP server in this process to loopback. The peers would otherwise
// listen on every interface.
"use strict";

const { Server } = require("node:net");

// Giving `listen` a host makes it asynchronous, and some peers read `address()` straight after it.
// So the address is changed in the step that binds, which every form of `listen` ends in.
const prototype = /** @type {Server & { _listen2?: Function }} */ (Server.prototype);
const bind = prototype._listen2;
if (bind === undefined) throw new Error("this version of Node cannot be pinned to loopback");

/**
 * @this {Server}
 * @param {string | null} address
 * @param {number | null} port
 * @param {number | null} family 4 or 6 for TCP, and neither for a pipe or an open handle
 * @param {unknown[]} rest
 * @returns {void}
 */
prototype._listen2 = function (address, port, family, ...rest) {
  const needsPin = (family === 4 || family === 6) && address !== "::1";
  bind.call(this, needsPin ? "127.0.0.1" : address, port, needsPin ? 4 : family, ...rest);
};
