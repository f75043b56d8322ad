const { createServer } = require('node:http');
const { hostname } = require('node:os');

createServer((request, response) => {
  console.log(request.method, request.url);
  response.setHeader('content-type', 'text/html; charset=utf-8');
  response.end(`<!doctype html><title>Hello</title><h1>Hello from the pod ${hostname()}</h1>\n`);
}).listen(8080);

// Process 1 has no default way to take a signal.
process.on('SIGTERM', () => process.exit());
