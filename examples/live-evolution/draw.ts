export interface Generation {
  fitnesses: number[];
  eliteFitness: number;
}

const [INK, GRID, BLUE, ORANGE] = ['#486581', '#d9e2ec', '#2f7ed8', '#e8710a'];

function cleared(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext('2d');
  if (!context) throw new Error('This browser has no 2D canvas');
  context.clearRect(0, 0, canvas.width, canvas.height);
  return context;
}

function line(context: CanvasRenderingContext2D, colour: string, width: number, points: number[][]): void {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: 'round', lineJoin: 'round' });
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
}

/** Draws one observation of CartPole, whose track runs from -2.4 to 2.4. */
export function drawCartPole(canvas: HTMLCanvasElement, [position, , angle]: Float32Array): void {
  const context = cleared(canvas);
  const [x, y, pole] = [canvas.width * (0.5 + position / 5.4), canvas.height * 0.75, canvas.height * 0.45];
  context.fillStyle = GRID;
  context.fillRect(0, y + 30, canvas.width, 6);
  context.fillStyle = INK;
  context.fillRect(x - 60, y - 30, 120, 60);
  const tip = [x + pole * Math.sin(angle), y - pole * Math.cos(angle)];
  line(context, ORANGE, 18, [[x, y], tip]);
}

export function drawChart(canvas: HTMLCanvasElement, history: readonly Generation[]): void {
  const context = cleared(canvas);
  const shown = Math.max(6, history.length);
  const xOf = (index: number): number => 90 + ((canvas.width - 120) * index) / (shown - 1);
  const yOf = (fitness: number): number => canvas.height - 60 - ((canvas.height - 100) * fitness) / 500;
  Object.assign(context, { font: '24px system-ui', textAlign: 'center', textBaseline: 'middle', fillStyle: INK });
  for (let fitness = 0; fitness <= 500; fitness += 100) {
    const ends = [0, shown - 1].map((index) => [xOf(index), yOf(fitness)]);
    line(context, GRID, 2, ends);
    context.fillText(String(fitness), 40, yOf(fitness));
  }
  for (let i = 0; i < shown; i += Math.ceil(shown / 10)) context.fillText(String(i + 1), xOf(i), canvas.height - 24);
  const best = history.map(({ eliteFitness }, index) => [xOf(index), yOf(eliteFitness)]);
  line(context, ORANGE, 5, best);
  context.fillStyle = BLUE;
  for (const [index, { fitnesses }] of history.entries()) {
    for (const fitness of fitnesses) {
      context.beginPath();
      context.arc(xOf(index), yOf(fitness), 7, 0, 2 * Math.PI);
      context.fill();
    }
  }
}
