import { statSync } from 'node:fs';
import { agentFiles } from '../agent/member/agent-files.js';
import { type DocumentFormat, encodeDocument, readDocument } from '../storage/document.js';
import { writeAtomically } from '../storage/files.js';

const AGENT_FORMAT: DocumentFormat = { name: 'agent', version: 1 };

agentFiles.provide({
  write: (path, state) => writeAtomically(path, encodeDocument(AGENT_FORMAT, state)),
  read: (path, parse) => readDocument(AGENT_FORMAT, path, parse),
  isFolder: (path) => statSync(path, { throwIfNoEntry: false })?.isDirectory(),
});
