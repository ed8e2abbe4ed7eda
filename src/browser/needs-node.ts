/** Takes the place of a function or a class that a browser can't run. It throws when it is called or constructed. */
export function needsNode(name: string): () => never {
  function refuse(): never {
    throw new Error(`${name} needs Node.js`);
  }
  return Object.defineProperty(refuse, 'name', { value: name });
}
