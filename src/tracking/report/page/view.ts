// The page's view state, such as scroll position and zoom. It is kept in the tab's history entry, so it survives a
// refresh.

interface View {
  scroll?: number;
  /** The first and the last generation in the charts. While it is unset, they show the whole run. */
  zoom?: [number, number];
  /** The generation that was last marked in a chart. */
  generation?: number;
  /** The id of the part of the page that had the keyboard's focus, and the index of the control within it. */
  focus?: [id: string, index: number];
  /** The tree's scroll position. While it is unset, the tree follows the elite. */
  treeLeft?: number;
  wholeTree?: boolean;
  frame?: number;
  paused?: boolean;
  frozen?: boolean;
  opened?: string[];
}

export const view: View = history.state ?? {};

const controlsOf = (part: Element | null): HTMLElement[] => [
  ...(part?.querySelectorAll<HTMLElement>('button, input, summary, [tabindex]') ?? []),
];

function focusedControl(): View['focus'] {
  const focused = document.querySelector<HTMLElement>(':focus-visible');
  const part = focused?.closest('[id]');
  return focused && part ? [part.id, controlsOf(part).indexOf(focused)] : undefined;
}

export function refresh(): void {
  const opened = [...document.querySelectorAll('details[open]')].map(({ id }) => id);
  history.replaceState({ ...view, scroll: scrollY, opened, focus: focusedControl() }, '');
  location.reload();
}

export function restoreView(): void {
  for (const id of view.opened ?? []) document.getElementById(id)?.setAttribute('open', '');
  if (view.scroll === undefined) return;
  scrollTo(0, view.scroll);
  if (view.focus) controlsOf(document.getElementById(view.focus[0]))[view.focus[1]]?.focus({ preventScroll: true });
  // Clear the saved position, so that the browser restores its own after a manual reload.
  history.replaceState({ ...view, scroll: undefined }, '');
}
