// Provides the services that a web page or a Web Worker has. The others say that they need Node when they are used.
import { sha256 as portableSha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { agentFiles } from '../agent/member/agent-files.js';
import { bytesOf } from '../core/arrays.js';
import { type Hash, platform, sha256 } from '../core/platform.js';
import { wasmBinary } from '../engine/wasm.js';
import { runHost } from '../training/setup.js';
import { browserHost } from './host.js';

/** dist/kernels.wasm in base 64. scripts/bundle-browser.mjs writes it in, so that a bundler has no asset to find. */
declare const KERNELS_BASE64: string;

/** Waits for a message, since a browser delays nested timers by 4 ms, and those of a hidden tab by a second. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(undefined);
  });
}

/** The web's own SHA-256 is asynchronous, and missing on a page that is served over plain HTTP. */
function startHash(): Hash {
  const state = portableSha256.create();
  const hash: Hash = {
    update(data) {
      state.update(typeof data === 'string' ? new TextEncoder().encode(data) : bytesOf(data));
      return hash;
    },
    digest: () => bytesToHex(state.digest()),
  };
  return hash;
}

function noFiles(): never {
  throw new Error('A path to an agent needs Node.js. In a browser, use agent.toBytes() and loadAgent(bytes)');
}

platform.provide({ ...platform.get(), nextTurn });
sha256.provide(startHash);
wasmBinary.provide(() => Uint8Array.from(atob(KERNELS_BASE64), (character) => character.charCodeAt(0)));
agentFiles.provide({ write: noFiles, read: noFiles, isFolder: noFiles });
runHost.provide(browserHost);
