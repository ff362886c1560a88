// Worker threads, child processes, a signal and the thread pool.
"use strict";
const { execFileSync, fork } = require("node:child_process");
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs/promises");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

function digest(seed) {
  let text = String(seed);
  for (let round = 0; round < 5000; round++) {
    text = createHash("sha256").update(text).digest("hex");
  }
  return text;
}

async function main() {
  const workers = [0, 1, 2].map((seed) => new Worker(__filename, { workerData: seed }));
  console.log(await Promise.all(workers.map((worker) => once(worker, "message"))));
  console.log(execFileSync("echo", ["from a child"], { encoding: "utf8" }));

  const child = fork(__filename, ["forked"]);
  console.log(await once(child, "message"));
  child.kill();
  console.log(await once(child, "exit"));

  await fs.writeFile("note", "through the pool");
  console.log(await fs.readFile("note", "utf8"));
}

if (!isMainThread) {
  parentPort.postMessage(digest(workerData));
} else if (process.argv[2] === "forked") {
  process.on("SIGTERM", () => process.exit(7));
  setInterval(() => {}, 1000);
  process.send(digest("forked"));
} else {
  main();
}
