const STREAMS = ['stdout', 'stderr'] as const;
const ignore = (): void => {};
let users = 0;

/**
 * Keeps a write to a closed pipe or a full device, such as after `| head`, from ending the process. Returns a function
 * that ends this, once the writes so far have failed or succeeded.
 */
export function tolerateClosedOutput(): () => void {
  if (users++ === 0) for (const name of STREAMS) process[name].on('error', ignore);
  const end = (): void => {
    if (--users === 0) for (const name of STREAMS) process[name].off('error', ignore);
  };
  return () => void setImmediate(end);
}
