// express.js PORT FOLDER: an API that shows what it received, and answers in many shapes.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import express from "express";

const [port, folder] = process.argv.slice(2);

// What a proxy may add, drop or change on the way here. `Host` has the port that the client called.
const hopByHop = /^(connection|keep-alive|upgrade|http2-settings|host|x-forwarded-(for|proto))$/i;
const onlyWithKey = /^(x-idempotency-(reference|attempt)|accept-encoding|expect|content-length|transfer-encoding)$/i;

function describe(request) {
  const pairs = request.rawHeaders.flatMap((name, i, all) => (i % 2 ? [] : [[name, all[i + 1]]]));
  const keyed = "idempotency-key" in request.headers;
  const body = request.body ?? Buffer.alloc(0);
  return {
    method: request.method,
    target: request.originalUrl,
    headers: pairs.filter(([name]) => !hopByHop.test(name) && !(keyed && onlyWithKey.test(name))),
    length: body.length,
    sha256: createHash("sha256").update(body).digest("hex"),
  };
}

const app = express();
app.use("/files", express.static(folder));
app.use(express.raw({ type: () => true, limit: "16mb" }));
app.use("/echo", (request, response) => response.json(describe(request)));
app.all("/status/:status", (request, response) => response.sendStatus(Number(request.params.status)));
app.all("/redirect", (_, response) => response.redirect(303, "/echo?from=redirect"));
app.all("/cookies", (_, response) => {
  response.cookie("a", "1").cookie("b", "2", { expires: new Date("2099-01-01") });
  response.append("X-Many", "one").append("X-Many", "two").send("cookies");
});
app.all("/gzip", (_, response) => response.set("Content-Encoding", "gzip").send(gzipSync("packed ".repeat(999))));
app.all("/events", async (_, response) => {
  response.type("text/event-stream");
  for (const number of [1, 2, 3]) {
    response.write(`data: ${number}\n\n`);
    await sleep(10);
  }
  response.end();
});
app.listen(port, "127.0.0.1", () => console.log("listening"));
