// Provides every service of the portable code with its Node implementation. Each entry point imports this first.
import './platform.js';
import './dataset-files.js';
import './record-dataset.js';
import './llm/files.js';
import './modules.js';
import './kernels.js';
import './gpu/provider.js';
import './agent-files.js';
import './run/host.js';
