/** A string as code. In ASCII and without `<`, it is also safe in a page's script element, in any encoding. */
export function literal(text: string): string {
  return JSON.stringify(text).replace(/[^ -~]|</g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
