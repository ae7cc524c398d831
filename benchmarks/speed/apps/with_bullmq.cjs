// `node with_bullmq.cjs worker`, or `node with_bullmq.cjs KIND COUNT [FIRST SPAN]` to enqueue. See work.py.
// The kind `schedules` stores hourly job schedulers that start at FIRST, and `batch` a parent with children.
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { FlowProducer, Queue, Worker } = require("bullmq");

const url = new URL(process.env.RQ_REDIS_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const [kind, count, first = 0, span = 0] = process.argv.slice(2);

function work() {
  const stamps = fs.openSync(process.env.STAMPS, "a");
  const run = async (job) => {
    if (job.name === "sleep_async") await sleep(100);
    fs.writeSync(stamps, new Float64Array([(performance.timeOrigin + performance.now()) / 1000, job.data.due]));
  };
  new Worker("default", run, { connection, concurrency: Number(process.env.CONCURRENCY) });
}

async function enqueue() {
  const queue = new Queue("default", { connection });
  // Its due times are whole milliseconds, so it is held to those.
  const dues = Array.from({ length: count }, (_, number) => Math.ceil(1000 * (+first + (span * number) / count)));
  for (let start = 0; start < count; start += 1000) {
    const timestamp = Date.now();
    const job = (due) => ({ name: kind, data: { due: due / 1000 }, opts: { timestamp, delay: due && due - timestamp } });
    await queue.addBulk(dues.slice(start, start + 1000).map(job));
  }
  await queue.close();
}

async function schedules() {
  const queue = new Queue("default", { connection });
  const set = (number) =>
    queue.upsertJobScheduler(`report-${number}`, { every: 3600_000, startDate: 1000 * first }, { data: { due: 0 } });
  for (let start = 0; start < count; start += 1000) {
    await Promise.all(Array.from({ length: Math.min(1000, count - start) }, (_, number) => set(start + number)));
  }
  await queue.close();
}

async function batch() {
  const due = Date.now() / 1000;
  const flows = new FlowProducer({ connection });
  const children = Array.from({ length: count }, () => ({ name: "child", queueName: "default", data: { due: 0 } }));
  await flows.add({ name: "parent", queueName: "default", data: { due }, children });
  await flows.close();
}

(({ worker: work, schedules, batch })[kind] ?? enqueue)();
