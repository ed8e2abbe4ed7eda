import { pathSchema, z } from '../../core/options.js';

export interface WandbOptions {
  /** Default: `WANDB_RUN_ID`, or that of the run that is resumed, or a fresh one. */
  id?: string;
  group?: string;
  jobType?: string;
  tags?: readonly string[];
  notes?: string;
  /** Laid over the run's own settings. */
  config?: Record<string, unknown>;
  /** Default: `WANDB_MODE`, or what `wandb offline` has set, or else `'online'`. */
  mode?: 'online' | 'offline' | 'disabled';
  /** The spool goes in `wandb/` under this folder. Default: `runDir`, or else `checkpointPath`. */
  dir?: string | URL;
  /** How many seconds a finished run waits for a server that takes nothing. Default 5. */
  finishTimeout?: number;
}

// The usual message quotes the refused value, which here may be a key.
const notAKey = { error: 'must be an API key: letters, digits, dots, dashes and underscores' };

/** @internal */
export const apiKeySchema = z.string(notAKey).regex(/^\s*[\w.-]+\s*$/, notAKey);

/** @internal A project's or an entity's name, which becomes a part of a URL. */
export const wandbNameSchema = z.string().regex(/^(?!\.+$)[^/\\#?%:]{1,128}$/, {
  error: 'must have 1 to 128 characters, and none of / \\ # ? % :',
});

/** @internal */
export const wandbOptionsSchema = z.strictObject({
  id: z
    .string()
    .regex(/^\w[\w.-]{0,63}$/, { error: 'must have 1 to 64 letters, digits, dots, dashes and underscores' })
    .optional(),
  group: z.string().min(1).optional(),
  jobType: z.string().min(1).optional(),
  tags: z.array(z.string().regex(/^.{1,64}$/su, { error: 'must have 1 to 64 characters' })).optional(),
  notes: z.string().optional(),
  config: z.record(z.string(), z.unknown()).optional(),
  mode: z.enum(['online', 'offline', 'disabled']).optional(),
  dir: pathSchema.optional(),
  finishTimeout: z.number().min(0).max(86_400).optional(),
});
