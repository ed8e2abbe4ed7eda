// What the reader has done to the page. It lives in the tab's history entry, and so outlasts a refresh.

interface View {
  scroll?: number;
  zoom?: [number, number];
  /** Left unset, the tree follows the elite. */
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
  // A reload by the reader is then left to the browser.
  history.replaceState({ ...view, scroll: undefined }, '');
}
