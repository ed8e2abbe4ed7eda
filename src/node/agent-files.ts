import { statSync } from 'node:fs';
import { AGENT_FORMAT, agentFiles } from '../agent/member/agent-files.js';
import { readDocument } from '../storage/document.js';
import { writeAtomically } from '../storage/files.js';

agentFiles.provide({
  write: (path, bytes) => writeAtomically(path, [bytes]),
  read: (path, parse) => readDocument(AGENT_FORMAT, path, parse),
  isFolder: (path) => statSync(path, { throwIfNoEntry: false })?.isDirectory(),
});
