// Serves the file `index.html` on the loopback port that its argument names.
// Node 18 calls mprotect when it collects garbage. Left to itself it does so in some runs and not
// in others, so this collects in each phase of every run.
const fs = require("fs");
const http = require("http");

const server = http.createServer((request, response) => {
  fs.readFile("index.html", (error, page) => response.end(page));
});
server.once("request", () => gc());
server.listen(Number(process.argv[2]), "127.0.0.1", () => {
  gc();
  console.log("Serving");
});
process.on("SIGTERM", () => server.close());
