// The options that send a run's records to other tools.
import { pathSchema, z } from '../core/options.js';

export interface TrackerOptions {
  /** Log to Weights & Biases. Default false. */
  wb?: boolean;
  /** Default: `WANDB_API_KEY`, or else the server's entry in `~/.netrc`. It is never written anywhere. */
  wandbApiKey?: string;
  /** Default: `WANDB_PROJECT`, or else `'finch'`. */
  wandbProject?: string;
  /** Default: `WANDB_ENTITY`, or else the key's own. */
  wandbEntity?: string;
  /** Default: a name that W&B makes up. */
  wandbRunName?: string;
  wandbOptions?: {
    /** Default: a fresh one, or that of the run that is resumed. */
    id?: string;
    group?: string;
    jobType?: string;
    tags?: readonly string[];
    notes?: string;
    /** Laid over the run's own settings. */
    config?: Record<string, unknown>;
    /** Default: `WANDB_MODE`, or else `'online'`. */
    mode?: 'online' | 'offline' | 'disabled';
    /** The spool goes in `wandb/` under this folder. Default: `runDir`, or else `checkpointPath`. */
    dir?: string | URL;
    /** How many seconds a finished run waits for a server that takes nothing. Default 5. */
    finishTimeout?: number;
  };
  /** A folder for TensorBoard's event file, or true for `runDir`. */
  tensorboard?: string | URL | boolean;
}

const text = z.string().min(1);
// Its own message, since the usual one quotes the value.
const notAKey = { error: 'must be an API key: letters, digits, dots, dashes and underscores' };
/** It becomes a part of a URL. */
const segment = z.string().regex(/^(?!\.+$)[^/\\#?%:]{1,128}$/, {
  error: 'must have 1 to 128 characters, and none of / \\ # ? % :',
});

export const trackerShape = {
  wb: z.boolean().optional(),
  wandbApiKey: z
    .string(notAKey)
    .regex(/^\s*[\w.-]+\s*$/, notAKey)
    .optional(),
  wandbProject: segment.optional(),
  wandbEntity: segment.optional(),
  wandbRunName: text.optional(),
  wandbOptions: z
    .strictObject({
      id: z
        .string()
        .regex(/^\w[\w.-]{0,63}$/, { error: 'must have 1 to 64 letters, digits, dots, dashes and underscores' })
        .optional(),
      group: text.optional(),
      jobType: text.optional(),
      tags: z.array(z.string().regex(/^.{1,64}$/su, { error: 'must have 1 to 64 characters' })).optional(),
      notes: z.string().optional(),
      config: z.record(z.string(), z.unknown()).optional(),
      mode: z.enum(['online', 'offline', 'disabled']).optional(),
      dir: pathSchema.optional(),
      finishTimeout: z.number().min(0).max(86_400).optional(),
    })
    .optional(),
  tensorboard: z.union([z.boolean(), pathSchema], { error: 'must be a folder, true or false' }).optional(),
};

export type TrackerSettings = z.output<z.ZodObject<typeof trackerShape>> & {
  runDir?: string;
  checkpointPath?: string;
  overwriteCheckpoints?: boolean;
  resume?: string;
  verbose?: boolean;
};
