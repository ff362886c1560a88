// Serves the file `index.html` on the loopback port that its argument names.
const fs = require("fs");
const http = require("http");

const server = http.createServer((request, response) => {
  fs.readFile("index.html", (error, page) => response.end(page));
});
server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log("Serving"));
process.on("SIGTERM", () => server.close());
