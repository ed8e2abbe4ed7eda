import { messageOf, show } from '../../core/text.js';
import type { Json } from '../../storage/json.js';
import { type ChatOptions, ChatTemplates } from './chat.js';
import { modelFiles } from './files.js';
import type { ChatMessage, Message } from './messages.js';
import { withPythonStrip } from './template-strip.js';
import type { TokenizerFiles } from './tokenizer-config.js';

export type { ChatMessage, ChatOptions, Message };

/** The part of `@huggingface/tokenizers` that Finch uses. The library's own types do not resolve under Node's rules. */
interface Backend {
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(ids: number[]): string;
  id_to_token(id: number): string | undefined;
}

/** A model's own tokenizer and chat template. */
export class Tokenizer {
  readonly hasChatTemplate: boolean;
  /** The id of the tokenizer's `eos_token`. */
  readonly endToken: number | undefined;
  private readonly special: Set<number>;
  private readonly date: string | undefined;

  /** @internal */
  constructor(
    private readonly backend: Backend,
    private readonly chat: ChatTemplates,
    { pipeline, templates, endToken }: TokenizerFiles,
  ) {
    this.hasChatTemplate = templates.size > 0;
    this.endToken = endToken;
    this.special = new Set(pipeline.added_tokens.filter(({ special }) => special).map(({ id }) => id));
  }

  /**
   * The ids of a text. `addSpecialTokens` adds what the model expects around plain text, such as Llama's start token.
   */
  encode(text: string, { addSpecialTokens = false }: { addSpecialTokens?: boolean } = {}): number[] {
    if (typeof text !== 'string') throw new TypeError(`encode: the text must be a string, got ${show(text)}`);
    return this.backend.encode(text, { add_special_tokens: addSpecialTokens }).ids;
  }

  /** The text of some ids. Ids that the tokenizer lacks give no text: many models have more logits than tokens. */
  decode(ids: ArrayLike<number>, { skipSpecialTokens = true }: { skipSpecialTokens?: boolean } = {}): string {
    const all = typeof ids?.length === 'number' ? Array.from(ids) : undefined;
    if (!all?.every(Number.isInteger)) throw new TypeError(`decode: the ids must be whole numbers, got ${show(ids)}`);
    const kept = all.filter(
      (id) => this.backend.id_to_token(id) !== undefined && !(skipSpecialTokens && this.special.has(id)),
    );
    return kept.length > 0 ? this.backend.decode(kept) : '';
  }

  /** The text that the model is given for a conversation, with the template's special tokens already in it. */
  chatPrompt(messages: readonly ChatMessage[], options: ChatOptions = {}): string {
    return this.chat.prompt(messages, options, this.date);
  }

  /** @internal The token that the template writes after the assistant's message, if it writes one. */
  turnEndToken(): number | undefined {
    return this.encode(this.chat.afterAnswer())[0];
  }

  /** @internal The same tokenizer, whose template takes `date` for the present. */
  at(date: string | undefined): Tokenizer {
    return Object.assign(Object.create(this), { date });
  }
}

/** The pattern by which GPT-2's ByteLevel step splits text into words. */
const WORD_PATTERN = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/**
 * Rewrites a pre-tokenizer's Digits and ByteLevel steps as Split steps. In the JavaScript library those two use
 * JavaScript's digit and space classes, and so split "²" or U+0085 differently from the Rust library. Split uses
 * Unicode's classes.
 */
function withUnicodeClasses(step: Json | null): Json | null {
  const split = (Regex: string): Json => ({ type: 'Split', pattern: { Regex }, behavior: 'Isolated', invert: false });
  if (step?.type === 'Sequence')
    return { ...step, pretokenizers: (step.pretokenizers as Json[]).map(withUnicodeClasses) };
  if (step?.type === 'Digits') return split(step.individual_digits ? '\\p{N}' : '\\p{N}+');
  if (step?.type !== 'ByteLevel' || step.use_regex === false || step.add_prefix_space) return step;
  return { type: 'Sequence', pretokenizers: [split(WORD_PATTERN), { ...step, use_regex: false }] };
}

/** @internal */
export async function loadTokenizer(folder: string): Promise<Tokenizer> {
  try {
    const files = await modelFiles.get().readTokenizerFiles(folder);
    const { pipeline, templates, named } = files;
    const [library, { Template }] = await Promise.all([
      import('@huggingface/tokenizers'),
      import('@huggingface/jinja'),
    ]);
    const pre_tokenizer = withUnicodeClasses((pipeline.pre_tokenizer ?? null) as Json | null);
    const steps = { normalizer: null, post_processor: null, decoder: null, ...pipeline, pre_tokenizer };
    const backend: Backend = new library.Tokenizer(steps, { clean_up_tokenization_spaces: false });
    return new Tokenizer(
      backend,
      new ChatTemplates(templates, named, (source) => withPythonStrip(new Template(source))),
      files,
    );
  } catch (cause) {
    throw new Error(`Cannot load the tokenizer in ${folder}: ${messageOf(cause)}`, { cause });
  }
}
