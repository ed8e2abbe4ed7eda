type Child = Node | string | false | undefined;

/** Creates an element. The page makes all elements here, so a string always becomes text and never markup. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

export function section(id: string, title: string, lead: string | undefined, ...children: Child[]): HTMLElement {
  return Object.assign(el('section', '', el('h2', '', title), lead && el('p', 'lead', lead), ...children), { id });
}

/** A table whose columns are right-aligned, except for `textColumns`. */
export function table(heads: readonly string[], rows: readonly Child[][], textColumns: readonly number[]): HTMLElement {
  const line = (tag: 'th' | 'td', cells: readonly Child[]): HTMLElement =>
    el('tr', '', ...cells.map((cell, column) => el(tag, textColumns.includes(column) ? '' : 'number', cell)));
  const body = el('tbody');
  for (const row of rows) body.append(line('td', row));
  return el('div', 'table', el('table', '', el('thead', '', line('th', heads)), body));
}

/** An entry of a legend. `mark` names the classes that draw its symbol. */
export function legendEntry(mark: string, text: string): HTMLElement {
  return el('span', 'key', el('i', mark), text);
}

export function button(text: string, onClick: () => void): HTMLButtonElement {
  return Object.assign(el('button', '', text), { onclick: onClick });
}

const colors = new Map<string, string>();

/** Reads a colour variable of the style sheet, for drawing on a canvas. */
export function color(name: string): string {
  if (!colors.has(name)) colors.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  return colors.get(name) as string;
}

const redraws: (() => void)[] = [];
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => {
  colors.clear();
  for (const redraw of redraws) redraw();
});

/** Calls `draw` once `element` has a width, and again whenever the width or the colour scheme changes. */
export function keepDrawn(element: HTMLElement, draw: (width: number) => void): void {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === width || element.clientWidth === 0) return;
    width = element.clientWidth;
    // Drawing changes sizes, which a ResizeObserver's callback must not do, so it waits for the next frame.
    requestAnimationFrame(() => draw(width));
  }).observe(element);
  redraws.push(() => width > 0 && draw(width));
}
