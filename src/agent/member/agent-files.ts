import { Service } from '../../core/service.js';
import type { DocumentFormat } from '../../storage/document-bytes.js';

export const AGENT_FORMAT: DocumentFormat = { name: 'agent', version: 1 };

/** The file access that `agent.save` and `loadAgent` need. */
interface AgentFiles {
  /** Writes an agent file atomically. */
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Reads an agent file. `parse` checks its data, and an error that it throws is reported with the file's path. */
  read<T>(path: string, parse: (data: unknown) => T): Promise<T>;
  /** Whether `path` is a folder. Undefined if nothing is there. */
  isFolder(path: string): boolean | undefined;
}

export const agentFiles = new Service<AgentFiles>('Reading or writing an agent file');
