// node server.js PORT WORKERS. On SIGHUP it opens its log again, or replaces its workers.
const cluster = require("cluster");
const crypto = require("crypto");
const fs = require("fs");
const http = require("http");

const [port, workers] = process.argv.slice(2).map(Number);

function serve() {
  let log = fs.openSync("access.log", "a");
  process.on("SIGHUP", () => (log = fs.openSync("access.log", "a")));
  const server = http.createServer((request, response) => {
    fs.writeSync(log, `${new Date()} ${request.url}\n`);
    if (request.url === "/usage") {
      response.end(JSON.stringify([process.memoryUsage(), process.cpuUsage()]));
    } else if (request.url === "/digest") {
      crypto.pbkdf2("a", crypto.randomBytes(8), 10, 8, "sha256", (_, key) => response.end(key.toString("hex")));
    } else {
      const file = request.url === "/" ? "index.html" : request.url.slice(1);
      fs.readFile(file, (error, page) => response.writeHead(error ? 404 : 200).end(page));
    }
  });
  server.listen(port, "127.0.0.1");
}

function replaceWorkers() {
  const old = Object.values(cluster.workers);
  Array.from({ length: workers }, () => cluster.fork())[0].on("listening", () => {
    old.forEach((worker) => worker.disconnect());
  });
}

if (cluster.isPrimary && workers > 0) {
  replaceWorkers();
  process.on("SIGHUP", replaceWorkers);
} else {
  serve();
}
