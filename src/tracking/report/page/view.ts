// The page's view state, such as scroll position and zoom. It is kept in the tab's history entry, so it survives a
// refresh.

interface View {
  scroll?: number;
  zoom?: [number, number];
  /** The tree's scroll position. While it is unset, the tree follows the elite. */
  treeLeft?: number;
  wholeTree?: boolean;
  frame?: number;
  paused?: boolean;
  frozen?: boolean;
  opened?: string[];
}

export const view: View = history.state ?? {};

export function refresh(): void {
  const opened = [...document.querySelectorAll('details[open]')].map(({ id }) => id);
  history.replaceState({ ...view, scroll: scrollY, opened }, '');
  location.reload();
}

export function restoreView(): void {
  for (const id of view.opened ?? []) document.getElementById(id)?.setAttribute('open', '');
  if (view.scroll === undefined) return;
  scrollTo(0, view.scroll);
  // Clear the saved position, so that the browser restores its own after a manual reload.
  history.replaceState({ ...view, scroll: undefined }, '');
}
