// See protocol.py. process.hrtime reads the same clock as Python's time.monotonic.
const { createInterface } = require("node:readline");
const { Logger, makeWorkerUtils, run } = require("graphile-worker");

const [role, connectionString, backlog] = process.argv.slice(2);
const DRAIN_SECONDS = 6;
const options = { connectionString, logger: new Logger(() => () => {}) };
const now = () => Number(process.hrtime.bigint()) / 1e9;

async function send() {
  const utils = await makeWorkerUtils(options);
  await utils.migrate();
  console.log("ready");
  for await (const line of createInterface({ input: process.stdin })) {
    const [count, size] = line.split(" ").map(Number);
    const payload = { body: "x".repeat(size) };
    const began = now();
    if (count === 1) await utils.addJob("bench", payload);
    else await utils.addJobs(Array(count).fill({ identifier: "bench", payload }));
    console.log(began);
  }
  await utils.release();
}

function work() {
  return run({ ...options, taskList: { bench: () => console.log(now()) } });
}

function drain() {
  const began = now();
  const total = Number(backlog);
  let done = 0;
  const bench = () => {
    if (++done === total || (done % 1000 === 0 && now() > began + DRAIN_SECONDS)) {
      console.log(done / (now() - began));
      process.exit(0);
    }
  };
  const worker = {
    concurrentJobs: 24,
    maxPoolSize: 25,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  return run({ ...options, taskList: { bench }, preset: { worker } });
}

({ send, work, drain })[role]();
