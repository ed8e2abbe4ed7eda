// Takes one sample: `node sample.mjs MODULE FUNCTION SETTINGS_JSON` prints the function's result as its last line.
import { register } from 'tsx/esm/api';

// Not `--import tsx`: worker threads would inherit the flag, and loading it would count as their start-up.
register();

const [name, exportName, settings] = process.argv.slice(2);
const module = await import(`./${name}.ts`);
console.log(`\n${await module[exportName](JSON.parse(settings))}`);
